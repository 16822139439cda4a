//! The agents. To add one, describe it here.

use crate::profile::Addition::{Element, File, Member, Table};
use crate::profile::TitleState::{Permission, Ready, Resting, Working};
use crate::profile::{DialogStyle, Profile, Syntax};
use crate::{conversation, transcript};

pub static ALL: [Profile; 5] = [CLAUDE_CODE, CODEX, GEMINI, OPENCODE, COPILOT];

const MCP_SERVER: &str = r#"{"command": "PERSIST-PATH", "args": ["mcp"]}"#;

const CLAUDE_CODE: Profile = Profile {
    name: "claude-code",
    programs: &["claude", "claude.exe", "@anthropic-ai/claude-code", "@anthropic-ai/claude-code/cli.js"],
    home_variable: ("CLAUDE_CONFIG_DIR", ""),
    home: ".claude",
    syntax: Syntax {
        kept: "--add-dir+ --agent= --agents= --allow-account-switch --allow-dangerously-skip-permissions
            --allowedTools+ --allowed-tools+ --append-system-prompt= --autocompact= --ax-screen-reader --bare --betas+
            --brief --chrome --dangerously-skip-permissions -d? --debug? --debug-file= --disable-slash-commands
            --disallowedTools+ --disallowed-tools+ --effort= --exclude-dynamic-system-prompt-sections
            --fallback-model= --ide --mcp-config+ --model= -n= --name= --no-chrome --permission-mode= --plugin-dir=
            --plugin-url= --prompt-suggestions? --remote-control? --restricted --safe-mode --setting-sources=
            --settings= --strict-mcp-config --system-prompt= --system-prompt-snapshot= --tools+ --verbose",
        dropped: "--session-id= --file+ --tmux",
        selectors: "-r? --resume? -c --continue --from-pr? --teleport?",
        forks: "--fork-session",
        worktree: "-w? --worktree?",
        batch: "-p --print --bg --background --cloud? agents attach auth doctor install logs mcp plugin update",
        takes_folder: false,
        resume: &["--resume", "ID"],
        picker: Ok(&["--resume"]),
    },
    titles: &[("◐", Working), ("◑", Working), ("*", Working), ("✳", Resting)],
    dialog: DialogStyle::Menu { tops: &["────"], yes: &["Yes"] },
    find_conversation: Some(conversation::of_claude_code),
    transcript: Some(("projects/*/ID.jsonl", transcript::of_claude_code)),
    additions: &[
        Element {
            files: &["settings.json"],
            keys: &["hooks", "SessionStart"],
            value: r#"{"hooks": [{"type": "command", "command": "PERSIST-WORD report --hook claude-code"}]}"#,
        },
        Member { files: &["../.claude.json"], keys: &["mcpServers", "persist"], value: MCP_SERVER },
    ],
};

const CODEX: Profile = Profile {
    name: "codex",
    programs: &["codex", "codex.js", "@openai/codex"],
    home_variable: ("CODEX_HOME", ""),
    home: ".codex",
    syntax: Syntax {
        kept: "-c= --config= --enable= --disable= --remote= --remote-auth-token-env= --strict-config -m= --model= --oss
            --local-provider= -p= --profile= -s= --sandbox= --approve-for-me --full-auto --yolo
            --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust -C= --cd= --add-dir= -a=
            --ask-for-approval= --search --no-alt-screen --no-daemon",
        dropped: "-i+ --image+ --last --all --include-non-interactive --worktree",
        selectors: "resume",
        forks: "fork",
        worktree: "",
        batch: "--cloud exec e review agents app-server exec-server login logout mcp mcp-server queue sandbox update",
        takes_folder: false,
        resume: &["resume", "ID"],
        picker: Ok(&["resume"]),
    },
    titles: &[("[ ! ] Action", Permission), ("[ . ] Action", Permission), ("*", Working), ("", Resting)],
    dialog: DialogStyle::Menu { tops: &["Would you like to", "Do you want to"], yes: &["Yes, proceed", "Allow"] },
    find_conversation: Some(conversation::of_codex),
    transcript: Some(("sessions/*/*/*/rollout-*-ID.jsonl", transcript::of_codex)),
    // Its hooks run in a daemon that all sessions share, so they cannot tell which one they are in.
    additions: &[Table {
        file: "config.toml",
        keys: ["mcp_servers", "persist"],
        body: "command = \"PERSIST-PATH\"\nargs = [\"mcp\"]\nenv_vars = [\"XDG_RUNTIME_DIR\", \"XDG_STATE_HOME\"]\n",
    }],
};

const GEMINI: Profile = Profile {
    name: "gemini",
    programs: &["gemini", "gemini.js", "@google/gemini-cli"],
    home_variable: ("GEMINI_CLI_HOME", ".gemini"),
    home: ".gemini",
    syntax: Syntax {
        kept: "-d --debug -m= --model= --skip-trust -s --sandbox -y --yolo --approval-mode= --policy= --admin-policy=
            --allowed-mcp-server-names= --allowed-tools= -e= --extensions= --include-directories= --screen-reader
            --raw-output --accept-raw-output-risk",
        dropped: "-i= --prompt-interactive= --session-id=",
        selectors: "-r? --resume? --session-file=",
        forks: "",
        worktree: "-w? --worktree?",
        batch: "-p= --prompt= --acp --experimental-acp mcp extensions skills hooks",
        takes_folder: false,
        resume: &["--resume", "ID"],
        picker: Ok(&["--prompt-interactive", "/resume"]),
    },
    titles: &[("✦", Working), ("⏲", Working), ("✋", Permission), ("◇", Resting)],
    dialog: DialogStyle::Menu { tops: &["╭──"], yes: &["Allow once", "Yes, allow once"] },
    find_conversation: Some(conversation::of_gemini),
    transcript: None,
    additions: &[
        Element {
            files: &["settings.json"],
            keys: &["hooks", "SessionStart"],
            value: r#"{"hooks": [{"type": "command", "command": "PERSIST-WORD report --hook gemini"}]}"#,
        },
        Member { files: &["settings.json"], keys: &["mcpServers", "persist"], value: MCP_SERVER },
    ],
};

const OPENCODE: Profile = Profile {
    name: "opencode",
    programs: &["opencode", ".opencode", "opencode.exe", "opencode-ai"],
    home_variable: ("XDG_CONFIG_HOME", "opencode"),
    home: ".config/opencode",
    syntax: Syntax {
        kept: "--print-logs --log-level= --pure --port= --hostname= --mdns --mdns-domain= --cors+ -m= --model=
            --agent= --auto --mini --no-replay --replay-limit=",
        dropped: "--prompt=",
        selectors: "-s= --session= -c --continue",
        forks: "--fork",
        worktree: "",
        batch: "acp agent attach auth db debug export github import mcp models plugin pr providers run serve session
            stats upgrade web",
        takes_folder: true,
        resume: &["--session", "ID"],
        picker: Err("/sessions"),
    },
    titles: &[("OpenCode", Ready), ("OC |", Ready)],
    dialog: DialogStyle::Buttons { top: "△ Permission required", row: "Allow once" },
    find_conversation: None,
    transcript: None,
    additions: &[
        File { file: "plugins/persist.js", text: include_str!("../opencode-plugin.js") },
        Member {
            files: &["opencode.jsonc", "opencode.json"],
            keys: &["mcp", "persist"],
            value: r#"{"type": "local", "command": ["PERSIST-PATH", "mcp"]}"#,
        },
    ],
};

const COPILOT: Profile = Profile {
    name: "copilot",
    programs: &["copilot", "@github/copilot"],
    home_variable: ("COPILOT_HOME", ""),
    home: ".copilot",
    syntax: Syntax {
        kept: "--model= --agent= --add-dir= --allow-all --allow-all-tools --allow-all-paths --allow-all-urls --yolo
            --allow-tool+ --deny-tool+ --allow-url+ --deny-url+ --additional-mcp-config= --autopilot --banner
            --experimental --no-color --no-auto-update --screen-reader",
        dropped: "-i= --interactive= --session-id= -n= --name=",
        selectors: "-r? --resume? --continue",
        forks: "",
        worktree: "",
        batch: "-p= --prompt= --acp help init login mcp plugin update version",
        takes_folder: false,
        resume: &["--resume=ID"],
        picker: Ok(&["--resume"]),
    },
    titles: &[],
    dialog: DialogStyle::Menu { tops: &["╭──"], yes: &["Yes"] },
    find_conversation: None,
    transcript: None,
    additions: &[
        File { file: "hooks/persist.json", text: include_str!("../copilot-hooks.json") },
        Member {
            files: &["mcp-config.json"],
            keys: &["mcpServers", "persist"],
            value: r#"{"type": "local", "command": "PERSIST-PATH", "args": ["mcp"], "tools": ["*"]}"#,
        },
    ],
};
