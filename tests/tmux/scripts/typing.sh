# Keys and pastes as the program receives them, and the screen as it is captured.
# shellcheck shell=bash disable=SC2016

t new -d -s raw 'stty raw -echo; printf "\033[?2004hready"; exec cat >received'
await shows raw ready
t send-keys -t raw 'some text' Enter C-m C-c C-u Escape Tab BTab BSpace Space Up PageDown DC F5 M-x ^a C-Left
t send-keys -t raw Esc Return ctrl+c a-b x é -1 ';' send-keys -t raw -l -- -l Enter 'a\;'
t send-keys -t raw -H 41 0a \; send-keys -t raw -N 3 z \; send-keys -t raw 0x42 0x03 0xzz
t set-buffer $'one\ntwo' \; paste-buffer -t raw \; paste-buffer -r -t raw \; paste-buffer -p -d -t raw
t show-buffer
echo 'from a pipe' | t load-buffer -b named -
t set-buffer -a -b named 'and more' \; save-buffer -b named - \; paste-buffer -b named -s , -t raw
t delete-buffer -b named \; paste-buffer -b named -t raw
t load-buffer missing
t send-keys -t raw END-OF-INPUT
await grep -q END-OF-INPUT received
od -c received

t new -d -s text -x 20 -y 6 'seq 10; echo a line that is longer than the screen; printf "\033[31mred\033[39m end"; cat'
await shows text end
t capture-pane -p -t text
t capture-pane -p -J -t text
# Both sequences end the colour.
t capture-pane -p -e -t text -S 5 | sed 's/\[39m/[0m/'
t capture-pane -p -t text -S -
t capture-pane -p -t text -S -2 -E 1
t capture-pane -p -t text -S -999 -E -5
t capture-pane -p -t text -S 3 -E 99
t capture-pane -t text -E 0 \; show-buffer
t display -p -t text '#{history_size} #{cursor_x},#{cursor_y}'
t clear-history -t text \; capture-pane -p -t text -S - \; display -p -t text '#{history_size}'

t new -d -s shell -y 4
await shows shell '^>'
t send-keys -t shell 'clear; echo $((6 * 7))' Enter
await is shell '#{cursor_x},#{cursor_y}' 2,1
t capture-pane -p -t shell
