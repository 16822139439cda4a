# Options and the environment.
# shellcheck shell=bash disable=SC2016

t new -d -s a cat
t set -t a @x 'two words' \; set -w -t a @x window \; set -p -t a @x pane \; set -g @x global
for flag in -v -wv -pv -gv -q -gw; do t show "$flag" -t a @x; done
t set -a -t a @x ' more' \; show -t a
t set -o -t a @x other
t set -u -t a @x \; show -qv -t a @x \; show -A -t a @x
t show -v -t a @x
t set -F -t a @y '#S' \; show -t a @y
for value in '' '$HOME' 'say "hi"' 'a"b' '#' '~x' 'a\b' $'a\nb' é; do t set -g @q "$value" \; show -g @q; done
t set -t a history-limit 5000 \; show -t a history-limit \; show -gv history-limit
t new-window -d -t a: -P -F '#{history_limit}' cat
t setw -t a remain-on-exit on \; showw -t a remain-on-exit \; show -pA -t a remain-on-exit
t set -t a mouse \; show -v -t a mouse \; set -t a mouse 0 \; show -v -t a mouse
t set -t a status-style bg=red \; set -a -t a status-style fg=blue \; show -t a status-style
t set -p -t a mode-style fg=red \; show -w -t a mode-style
t set -s escape-time 0 \; show -s escape-time
t set -ga terminal-overrides ',xterm*:Tc'
t show -t a status
t set -g nonsense 1
t set -gq nonsense 1
t show -g nonsense
t set -g mouse perhaps
t set -g remain-on-exit perhaps
t set -g history-limit many
t set -g @empty
t set -t none @x 1
t set -p -t %9 @x 1
t show -w -t none @x

t setenv -g EVERYWHERE 1 \; setenv -t a HERE 2 \; setenv -t a -r LANG
t showenv -g EVERYWHERE \; showenv -t a HERE \; showenv -t a LANG
t showenv -t a EVERYWHERE
t setenv -t none A b
t setenv A=b c
t setenv A
t new-window -t a: -e ONCE=3 'echo "[$EVERYWHERE $HERE $ONCE ${LANG-none}]"; cat'
await shows a: ']'
t capture-pane -p -t a: -E 0
t setenv -u -t a HERE \; showenv -t a HERE
t new -d -s b -e OWN=4 cat \; showenv -t b OWN
