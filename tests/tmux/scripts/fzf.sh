# shellcheck shell=bash disable=SC2154
# fzf's three tmux modes. The user's terminal is the pane of a second server.
t new -d -s work -x 100 -y 30 bash
outer() { tmux -L user -f /dev/null "$@"; }
outer_shows() { outer capture-pane -p | grep -qF -- "$1"; }
trap 'outer kill-server; quiet kill-server' EXIT
outer new -d -x 100 -y 30 "unset TMUX; exec tmux -S $socket attach"
await is work '#{session_attached}' 1
for picker in 'fzf --tmux' 'fzf-tmux -p' fzf-tmux; do
    outer send-keys "clear; echo ready-\$((1+1))" Enter
    await outer_shows ready-2
    outer send-keys "clear; seq 100 120 | $picker >chosen; mv chosen result" Enter
    await outer_shows 21/21
    outer send-keys 117
    await outer_shows ' 1/21'
    outer send-keys Enter
    await test -e result
    echo "$picker: $(cat result)" && rm result
    await is work '#{window_panes} #{pane_id}' '1 %0'
    await outer_shows '>'
done
