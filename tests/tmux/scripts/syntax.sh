# Chains, abbreviations and mistakes on the command line.
# shellcheck shell=bash disable=SC2016

t -V
t -2 -u start-server \; set -g base-index 1 \; new -d -s a -P -F '#I' cat
t display -p one \; display -p 'two;' display -p 'three\;' \;
t display -p a \; has -t none \; display -p b
t display -p a \; frobnicate
t display -p -- --json
t display -pt a -- -V
t display-m -p prefix
t list-s -F '#S'
t kill
t ls -z
t has extra
t rename-session
t display -p -F a b
t display 'for the status line'
t send-keys -X -t a cancel
