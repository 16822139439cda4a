# Panes whose command ends, and the calls that an agent team makes.
# shellcheck shell=bash disable=SC2016

t new -d -s team -x 200 -y 50 cat
t split-window -d -t %0 -h -l 70% -P -F '#{pane_id}' -- cat
t set-option -p -t %1 remain-on-exit failed
t select-pane -t %1 -T researcher
t respawn-pane -t %1 true
t respawn-pane -k -t %1 -- 'echo "$TMUX_PANE works"; read -r status; exit $status'
await shows %1 '%1 works'
t send-keys -t %1 3 Enter
await is %1 '#{pane_dead_status}' 3
t list-panes -t team -F '#{pane_id} #{pane_dead} [#{pane_dead_status}] #{pane_active} #{==:#T,researcher}'
t send-keys -t %1 ignored Enter
t set-option -p -t %1 remain-on-exit off
tree
t respawn-pane -t %1
t set-option -p -t %1 remain-on-exit failed \; display -p -t %1 '#{pane_dead} #{pane_start_command}'
t send-keys -t %1 0 Enter
await gone %1
tree

t new -d -s brief 'read -r _' \; set -t brief remain-on-exit on \; send-keys -t brief Enter
await is brief '#{pane_dead_status}' 0
t has-session -t brief
t new -d -s fleeting true
await gone fleeting
t new -d -s fleeting -P -F '#{session_id} #{pane_id}' cat

t split-window -d -t team 'tmux display -p "#S" \; display -p -t "$TMUX_PANE" "#D" >inside; tmux kill-pane -t "$TMUX_PANE"; cat'
await test -s inside
await gone %5
cat inside
tree
