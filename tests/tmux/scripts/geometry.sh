# shellcheck shell=bash disable=SC2016
# Layouts, and moving panes and windows about.
layout() { t list-panes -s -F '#I#F #{window_layout} #D #P#{?pane_active,*,} #{pane_left},#{pane_top} #{pane_width}x#{pane_height}'; }
step() { t "$@" && layout; }

t new -d -s main -x 150 -y 50 cat
for flags in -h '-l 10' '-h -b -l 30%' '-f -p 20' '-f -h -b' '-d -t 2'; do
    # shellcheck disable=SC2086
    step split-window $flags cat
done
t split-window -l wide cat
for name in even-h even-v main-horizontal main-vertical main-vertical-m main-horizontal-m tiled main nonsense; do
    step select-layout $name
done
step set -w main-pane-width 30% ';' select-layout main-vertical
step set -w other-pane-height 7 ';' select-layout main-horizontal
step next-layout ';' next-layout ';' previous-layout
step select-layout tiled ';' select-layout -o
step select-layout tiled
for flags in '-t 1 -x 20' '-t 2 -x 70' '-t 0 -y 5' '-t 6 -y 50%' '-t 4 -L 200' '-t 4 -D 3' '-t 3 -U' '-t 5 -R 9' -Z -Z; do
    # shellcheck disable=SC2086
    step resize-pane $flags
done
step select-layout -E -t 4
saved=$(quiet display -p '#{window_layout}')
step resize-window -x 61 -y 23
step resize-window -R 40
step kill-pane -t 3 ';' select-layout "$saved"
for flag in -L -L -U -R -D -D -l; do t select-pane $flag ';' display -p '#D'; done
for name in top bottom-left right up-of left-of; do t display -p -t "{$name}" '#D'; done
step swap-pane -s 0 -t 3
step swap-pane -d -U
step rotate-window
step rotate-window -D
step break-pane -P -s 1 -n broken
step join-pane -h -s 0.2 -t 1
step move-pane -d -b -l 5 -s 1.0 -t 0.0
step select-pane -m -t 0.1 ';' swap-pane -t 1.0
step set -w -t 0 pane-border-status top ';' select-layout -t 0 even-vertical
step resize-pane -t 0.0 -y 9
t join-pane -s %0 -t %0

t new-window -d -t 5 -n five cat ';' new-window -b -t 1 -n before cat
t new -d -s other -n first cat
windows() { t "$@" && t list-windows -a -F '#S:#I#F #{window_id} #{window_linked} #{window_linked_sessions}'; }
windows move-window -s main:5 -t main:3
windows move-window -s main:3 -t main:0
windows move-window -a -s main:3 -t main:0
windows swap-window -s main:0 -t main:2
windows swap-window -d -s main:0 -t other:0
windows link-window -s main:1 -t other:
windows unlink-window -t main:0
windows unlink-window -t main:1
windows move-window -r -t main
windows link-window -k -d -s main:0 -t other:0
windows last-window -t main ';' next-window -t other
windows new -d -t main ';' new-window -t main: cat
t list-sessions -F '#S #{session_group} #{session_group_size} #{session_group_list}'
windows kill-session -t main

t new -d -s sized -x 90 -y 30 ';' split-window -d -h -l 25 cat ';' resize-pane -x 40
t send-keys -t sized 'stty size' Enter
await shows sized '^30 40$'
t split-window -t sized -e ONE=1 -eTWO=2 'echo "$ONE$TWO"; cat'
await shows sized '^12$'
