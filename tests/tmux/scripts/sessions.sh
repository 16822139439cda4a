# Making, naming, listing and killing sessions, windows and panes.
# shellcheck shell=bash disable=SC2016

t new-session -d -s work -x 120 -y 40 -P cat
t new-session -d -s work cat
t new -d -P -F '#{session_name} #{session_id} #{window_id} #{pane_id}' cat
t new -ds 'my app: v1.2/é' -n editor -P -F '#S|#W|#{window_width}x#{window_height}' cat
t new -d -s '' cat
t new -d -x wide cat
t new -s foreground cat
t attach -t work
t new -A -s work
t ls -F '#{session_name} #{session_windows} #{session_attached}'
t ls -f '#{==:#S,work}' -F '#S'
t new-window -t work: -P cat
t new-window -d -t work:5 -n five -P -F '#I #W #{window_width}' cat
t new-window -t work:5 cat
t new-window -d -a -t work:0 -n inserted -P cat
t split-window -d -h -t work:0 -P cat
t split-window -b -t work:0.0 -P cat
t split-window -v -l 5 -t work:0.2 -P -F '#{pane_id}' cat
tree
t select-layout -t work:0 tiled
t resize-pane -t work:0.0 -x 30
t resize-pane -t %99 -x 30
t select-window -t work:five
t select-window -l -t work
t select-window -n -t work
t select-pane -t work:0.1
t rename-window -t work:0 'first one'
t display -p -t work:0 '#W'
t rename-session -t work job
t rename-session -t job 1
t resize-window -t job:5 -x 100 -y 30
t display -p -t job:5 '#{window_width}x#{window_height} #{pane_width}'
tree
t kill-pane -t job:0.1
t kill-window -t job:5
tree
t kill-pane -a -t job:0.0
t kill-window -a -t job:0
t list-windows -a -F '#S:#I #{window_panes} #{window_active}'
t new -d -s next cat
t kill-session -t job
t kill-session -t job
t kill-session -a -t next
t new-window -t next: -P -F '#{window_id} #{pane_id}' cat
tree
t kill-server
await no_server
t new -d -s again -P -F '#{session_id} #{pane_id}' cat
