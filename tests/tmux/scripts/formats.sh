# Formats: variables, conditions, comparisons and modifiers.
# shellcheck shell=bash disable=SC2016

mkdir 'a folder'
t new -d -s fmt -n win -c "$HOME/a folder" 'exec sleep 600'
t split-window -d -t fmt -c '#{session_path}' sleep 601
await is %0 '#{pane_current_command}' sleep
await is %1 '#{pane_current_command}' sleep
t set -t fmt @owner 'agent one' \; set -p -t %0 @role lead \; set -g @template '#S!'
t select-pane -t %1 -T 'the #S title'
t list-panes -t fmt -F '#D #{pane_start_command}|#{pane_current_path}|#{@role}|#{@owner}|#{pane_active}'
while IFS= read -r format; do t display -p -t %1 "$format"; done <<'FORMATS'
#S #I #P #W #D #T #F ## #, #} #Z #[fg=red] 100%% #
#{session_name} #{session_id} #{window_id} #{window_index} #{window_name} #{window_width} #{window_panes}
#{pane_dead} #{pane_in_mode} #{pane_index} #{pane_title} [#{pane_dead_status}] #{history_size} #{cursor_x}
#{session_attached} #{alternate_on} #{version} #{socket_path} #{HOME} [#{nonsense}] [#{@unset}] [#{client_name}]
#{?pane_dead,dead,alive} #{?session_name,named,} #{?nonsense,a,b} #{?@owner,#{@owner}#, yes,no}
#{==:#{pane_id},%1} #{!=:#S,fmt} #{&&:1,0} #{||:0,#S} #{<:a,b} #{>=:a,b} #{==:,} #{m:f*,#S}
#{?#{&&:#{==:#S,fmt},#{||:#{pane_dead},#{!=:#I,7}}},#{?pane_active,both,outer},neither}
#{b:pane_current_path} #{d:pane_current_path} #{=2:session_name} #{=-2:session_name} #{n:@owner} #{q:@owner}
#{l:#{pane_id}} #{@template} #{E:@template} #{remain-on-exit} #{mouse} #{base-index}
#{m:[1-9]*,#{pid}} #{m:[1-9]*,#{pane_pid}} #{m:[1-9]*,#{session_created}} #{m:/dev/pts/*,#{pane_tty}}
before #{unclosed
FORMATS
t new -d -s titled 'printf "\033]2;its own\007"; cat'
await is titled: '#T' 'its own'
t select-pane -t titled: -T given \; display -p -t titled: '#T #{pane_start_command}'

# What a program has set its terminal to.
modes='#{alternate_saved_x} #{alternate_saved_y} #{cursor_blinking} #{cursor_character} #{cursor_flag} #{cursor_shape} #{insert_flag} #{keypad_cursor_flag} #{keypad_flag} #{mouse_all_flag} #{mouse_any_flag} #{mouse_button_flag} #{mouse_sgr_flag} #{mouse_standard_flag} #{mouse_utf8_flag} #{origin_flag} #{pane_key_mode} #{pane_tabs} #{scroll_region_lower} #{scroll_region_upper} #{wrap_flag}'
t new -d -s plain cat ';' display -p "$modes"
t new -d -s modes "printf '\nab\e[?1049h\e[?1;1002;1006h\e[?7;25l\e=\e[3 q\e[3;9r漢 set\e[4h\e[2D'; cat"
await shows modes set
t display -p -t modes "$modes"
