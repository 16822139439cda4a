//! A sample of every message and stored type, and of each of their variants.
//!
//! A new field or variant stops this file compiling: no struct here uses `..`, and `variants!` is exhaustive.

use std::time::Duration;

use persist_model::holder::*;
use persist_model::supervisor::*;
use persist_model::*;
use persist_wire::{Hello, frame};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub struct Sample {
    pub name: String,
    pub bytes: Vec<u8>,
    /// Decodes bytes as the sample's type, and encodes them again.
    pub recode: fn(&[u8]) -> Result<Vec<u8>>,
}

fn sample<T: Serialize + DeserializeOwned>(name: &str, value: T) -> Sample {
    let recode = |bytes: &[u8]| frame::from_bytes::<T>(bytes).map(|value| frame::to_bytes(&value));
    Sample { name: name.replace(' ', ""), bytes: frame::to_bytes(&value), recode }
}

/// The variant after a semicolon stands for those that this version does not know, and is never sent.
macro_rules! variants {
    ($type:ty: $($variant:ident $({ $($fields:tt)* })? $(( $($values:tt)* ))?),+ $(; $unknown:ident)?) => {{
        type Enum = $type;
        let _exhaustive = |value: Enum| match value {
            $(Enum::$variant { .. })|+ $(| Enum::$unknown { .. })? => {}
        };
        vec![$(sample(
            concat!(stringify!($type), "::", stringify!($variant)),
            Enum::$variant $({ $($fields)* })? $(( $($values)* ))?,
        )),+]
    }};
}

const ID: SessionId = SessionId(0xabc);
const TIME: Timestamp = Timestamp(1_700_000_000_000);
const SIZE: Size = Size { cols: 100, rows: 30 };
const SECOND: Duration = Duration::from_millis(1500);
const KEY: Key = Key { code: KeyCode::Char('c'), ctrl: true, alt: true, shift: true };
const DESTINATION: holder::Destination =
    holder::Destination { session: ID, read_only: true, max_lines: Some(1) };
const LIMITS: Limits = Limits { memory_max: Some(1), cpu_quota: Some(2), tasks_max: Some(3) };

fn name() -> SessionName {
    "dev".parse().unwrap()
}

fn text() -> String {
    "text".into()
}

fn process() -> NamedProcess {
    NamedProcess { pid: 7, name: text() }
}

fn split(axis: layout::Axis) -> layout::Cell {
    layout::Cell::joined(axis, vec![layout::Cell::pane(3, SIZE), layout::Cell::pane(4, SIZE)])
}

fn tmux_server() -> layout::Server {
    use layout::*;
    let options =
        || [(text(), Value::Text(text())), ("array".into(), Value::Array([(1, text())].into()))].into();
    let environment = || [(text(), Variable { value: Some(text()), hidden: true })].into();
    let process = ProcessId { pid: 7, started: SECOND };
    let cell = split(Axis::X);
    let session = Session {
        name: text(),
        group: Some(text()),
        created: TIME,
        attached: Some(TIME),
        directory: text(),
        size: SIZE,
        links: [(0, Link { window: 2, selected: 1 })].into(),
        popup: Some(ID),
        options: options(),
        environment: environment(),
    };
    let window = Window {
        name: Some(text()),
        panes: vec![3, 4],
        selected: vec![3],
        layout: cell.clone(),
        zoomed: true,
        preset: Some(text()),
        previous_layout: Some(cell),
        options: options(),
    };
    let pane = Pane {
        session: ID,
        command: vec![text()],
        adopted: true,
        title: Some(Title::new(text(), Some("own"))),
        remains_after: Some(1),
        input_off: true,
        mode: Some(text()),
        pipe: Some(process),
        options: options(),
    };
    let client = Client {
        process,
        name: text(),
        terminal_type: text(),
        session: 1,
        last_session: Some(0),
        created: TIME,
        size: Some(SIZE),
        flags: vec![text()],
        messages: vec![(TIME, text())],
    };
    let binding = Binding { command: text(), note: Some(text()), repeats: true };
    let channel = Channel { signalled: true, waiters: vec![process], locked: true, lockers: vec![process] };
    let notice = Notice {
        hook: text(),
        session: Some((1, text())),
        window: Some((2, text())),
        pane: Some(3),
        client: Some(text()),
    };
    Server {
        id: 1,
        socket: text(),
        pid: 7,
        started: TIME,
        next: Counters { session: 2, window: 3, pane: 5, buffer: 1 },
        sessions: [(1, session)].into(),
        windows: [(2, window)].into(),
        panes: [(3, pane)].into(),
        marked_pane: Some(3),
        server_options: options(),
        session_options: options(),
        window_options: options(),
        environment: environment(),
        config_files: vec![text()],
        buffers: vec![Buffer {
            name: text(),
            automatic: true,
            created: TIME,
            contents: 1,
            size: 4,
            sample: text(),
        }],
        bindings: [(text(), [(text(), binding)].into())].into(),
        clients: vec![client],
        channels: [(text(), channel)].into(),
        starter: Some(process),
        pending: vec![notice],
    }
}

fn fault() -> Fault {
    FaultKind::Busy.because(text())
}

fn variables() -> persist_model::Variables {
    persist_model::Variables([("TERM".into(), "foot".into())].into())
}

fn links() -> OfferedSockets {
    [(text(), "/socket".into())].into()
}

fn launch() -> Launch {
    Launch {
        command: vec!["sh".into()],
        plain_shell: true,
        cwd: "/".into(),
        env: [("A".into(), "b".into())].into(),
        given: ["A".into()].into(),
        unstored: ["KEY".into()].into(),
        umask: 0o22,
        rlimits: vec![Rlimit { resource: 7, soft: Some(1), hard: Some(2) }],
        terminal: Some(persist_model::TerminalSettings {
            modes: [1, 2, 3, 4],
            characters: vec![8],
            speeds: [5, 6],
            size: SIZE,
            pixels: [7, 8],
        }),
    }
}

fn spec() -> Box<Spec> {
    Box::new(Spec {
        launch: launch(),
        size: SIZE,
        workspace: text(),
        label: Some(text()),
        restart: Restart::Always,
        resume: Some(text()),
        limits: LIMITS,
        stop_timeout: SECOND,
        history: History { lines: 1, bytes: 2, on_disk: true, log_size: 3 },
        private: true,
        auto_named: true,
        adoptable: true,
        tab: Some(text()),
        tags: [(text(), text())].into(),
    })
}

fn status() -> Status {
    Status {
        state: State::Running,
        pid: Some(1),
        scope: Some(text()),
        runs: 2,
        restarts: 3,
        exit: Some(Exit { code: Some(4), signal: Some(5) }),
        reason: Some(text()),
        oom_kills: 6,
        started: Some(TIME),
        ended: Some(TIME),
        last_activity: TIME,
        size: SIZE,
        cwd: "/".into(),
        title: Some(text()),
        foreground: Some(text()),
        used: true,
        detached: Some(TIME),
        run_start: Some(text()),
        mark_token: Some(text()),
        survivors: Survivors { spared: vec![process()], unkillable: vec![process()] },
        agent: Some(agent()),
        agent_run: Some(Box::new(AgentRun {
            agent: text(),
            origin: Origin::Typed { start: text() },
            options: vec![text()],
            cwd: "/a".into(),
            worktree: Some("/b".into()),
            home: "/c".into(),
            conversation: Some(text()),
            prompted: true,
            used: true,
        })),
        conversations: vec![Conversation { agent: text(), id: text(), home: "/c".into() }],
    }
}

fn agent() -> Box<Agent> {
    Box::new(Agent {
        name: text(),
        state: AgentState::Blocked,
        kind: Some(text()),
        message: Some(text()),
        question: Some(text()),
        answerable: true,
        progress: Some(1),
        conversation: Some(text()),
        since: TIME,
        source: text(),
        seen: true,
    })
}

fn agent_report() -> AgentReport {
    let status = ProgramStatus {
        state: AgentState::Done,
        app: Some(text()),
        kind: Some(text()),
        progress: Some(1),
        title: Some(text()),
        message: Some(text()),
    };
    AgentReport { status: Some(status), clear: true, conversation: Some(text()), is_new: true }
}

fn record() -> Record {
    let place =
        HolderAddress { launcher: Launcher::Systemd, instance: name(), socket: "/s".into(), holder_pid: 1 };
    Record {
        id: ID,
        name: name(),
        spec: *spec(),
        created: TIME,
        place: Some(place),
        status: status(),
        last_event: 2,
    }
}

fn command() -> CommandRecord {
    CommandRecord {
        number: 1,
        id: text(),
        line: Some(text()),
        cwd: Some("/".into()),
        started: TIME,
        finished: Some(TIME),
        exit_code: Some(2),
        from: text(),
        to: Some(text()),
        failure: Some(text()),
        cut_short: true,
    }
}

fn saved() -> Checkpoint {
    Checkpoint {
        full: true,
        screen: vec![1],
        first_block: 2,
        blocks: vec![Block { index: 2, bytes: vec![3] }],
        first_command: 1,
        commands: vec![command()],
    }
}

fn event() -> Event {
    Event {
        cursor: 1,
        time: TIME,
        session: Some(name()),
        id: Some(ID),
        workspace: text(),
        private: true,
        what: EventKind::WaitingForInput { reason: WaitReason::Blocked },
    }
}

fn waiting() -> Option<Waiting> {
    Some(Waiting { reason: WaitReason::Blocked, message: Some(text()), since: TIME })
}

fn live() -> Live {
    Live {
        clients: vec![1],
        waiting: waiting(),
        active_command: Some(command()),
        last_command: Some(command()),
        busy: true,
        history_lines: 2,
        cursor: (3, 4),
        alternate_screen: true,
        usage: Some(Usage { memory_bytes: 5, cpu: SECOND, tasks: 6 }),
        typed_ago: Some(SECOND),
        modes: Some(holder::TerminalModes {
            private: vec![7],
            insert: true,
            cursor_shape: 1,
            modify_other_keys: 2,
            region: (3, 4),
            tabs: vec![8],
            primary_cursor: Some((5, 6)),
        }),
        awaited: vec![process()],
        version: text(),
    }
}

fn report() -> Report {
    Report {
        status: status(),
        events: vec![RaisedEvent { number: 1, time: TIME, what: EventKind::Stopped }],
        saved: Some(saved()),
        failure: Some(fault()),
        forget: true,
        live: Some(live()),
        pty: true,
    }
}

fn start() -> Start {
    Start {
        launch: Some(Box::new(launch())),
        size: Some(SIZE),
        attaching: true,
        links: links(),
        variables: Some(variables()),
        secrets: Secrets([("KEY".into(), "b".into())].into()),
    }
}

fn summary() -> Summary {
    Summary {
        record: record(),
        live: Some(live()),
        silent: true,
        boot: true,
        unsaved: true,
        awaited: vec![process()],
    }
}

pub fn all() -> Vec<Sample> {
    let hello = Hello { min: 1, max: 2, version: text(), log: Some(text()) };
    let whole = vec![
        sample("Hello", hello),
        sample("Record", record()),
        sample("Checkpoint", saved()),
        sample("CommandRecord", command()),
        sample("Event", event()),
        sample("Report", report()),
        sample("Receipt", Receipt { stored: true }),
        sample("FinalReport", FinalReport { record: record(), report: report() }),
    ];
    [whole].into_iter().chain(shared()).chain(of_holders()).chain(of_the_supervisor()).flatten().collect()
}

fn shared() -> Vec<Vec<Sample>> {
    vec![
        variants!(State: Running, Restarting, Exited, Stopped, Interrupted; Unknown),
        variants!(Launcher: Systemd, Direct; Unknown),
        variants!(layout::Value: Text(text()), Array([(1, text())].into())),
        // These two travel only as part of a cell's text.
        layout::Axis::BOTH.map(|axis| sample(&format!("layout::Axis::{axis:?}"), split(axis))).into(),
        vec![sample("layout::Content::Pane", layout::Cell::pane(3, SIZE))],
        variants!(Restart: No, OnFailure, Always; Unknown),
        variants!(AgentState: Idle, Working, Blocked, Done, Error, Silent; Unknown),
        variants!(Origin: Declared { command: vec!["a".into()] }, Typed { start: text() }; Unknown),
        variants!(WaitReason: Blocked, Attention; Unknown),
        variants!(KeyCode: Char('c'), Cursor('A'), Function('P'), Numbered(2)),
        variants!(FaultKind: NotFound, Exists, Ended, Busy, Timeout, Unsupported, Invalid, Disconnected, Failed),
        variants!(EventKind:
            Created,
            Started { pid: 1 },
            Attached { clients: 1 },
            Detached { clients: 1 },
            Renamed { from: name() },
            Changed,
            Cleared,
            CommandStarted { id: text() },
            CommandFinished { id: text(), exit_code: Some(1) },
            WaitingForInput { reason: WaitReason::Blocked },
            Resumed,
            Agent { agent: Some(agent()) },
            InputSent { by: text(), pid: Some(1) },
            OutOfMemory,
            Exited { exit_code: Some(1), signal: Some(2), reason: text() },
            Restarted { pid: 1, restarts: 2 },
            Stopped,
            Interrupted,
            Removed,
            Layout { window: text() },
            Resync;
            Unknown
        ),
    ]
}

fn of_holders() -> Vec<Vec<Sample>> {
    let attach = Attach {
        size: Some(SIZE),
        read_only: true,
        redraw: true,
        mute: true,
        follow_size: true,
        detach_key: Some(KEY),
        links: links(),
        variables: Some(variables()),
        nonce: Some("nonce".into()),
        cooked: Some([1, 2, 3, 4]),
        painted_until: Some(5),
        max_lines: Some(6),
        switching: Some(holder::Switching { key: Some(KEY), previous: Some(ID) }),
        tap: true,
    };
    let page = Text {
        text: text(),
        cursor: text(),
        truncated: true,
        gap: true,
        alternate_screen: true,
        generation: Some(1),
    };
    vec![
        variants!(holder::Request:
            Inspect { usage: true },
            Attach(attach),
            Detach,
            Read { select: Select::Screen, ansi: true, max_bytes: 100, reads_log: true },
            Copy,
            FindTerminal,
            Switch { terminal: 2, to: DESTINATION },
            Send {
                input: vec![Input::Key { key: KEY }],
                by: text(),
                enter_delay: SECOND,
                id: Some(text()),
                reply: Some(holder::Reply { question: Some(text()) }),
            },
            Run { id: Some(text()), line: text(), by: text(), if_busy: IfBusy::Refuse },
            Wait { until: Until::Exit },
            Answer { yes: true, question: Some(text()), by: text() },
            Report(agent_report()),
            Resize { size: SIZE },
            ClearScrollback,
            ClearScreen,
            Commands,
            Link { history_lost: true },
            Update { name: name(), spec: spec() },
            Clear,
            Stop { restarting: true, hurry: true };
            Unknown
        ),
        variants!(holder::Response:
            Done,
            Inspected { status: status(), live: Box::new(live()) },
            Attached,
            Detached { why: DetachReason::Detached, release: vec![1], painted_until: Some(3) },
            Terminal { terminal: 2, previous: Some(ID) },
            Text(page),
            Sent { cursor: text() },
            Ran(command()),
            Commands { commands: vec![command()] },
            Copied { saved: Box::default(), generation: 7 },
            Happened { status: status(), cursor: text(), waiting: waiting() },
            Linked { record: Box::new(record()) },
            Fault { fault: fault() };
            Unknown
        ),
        variants!(Control: Resize { size: SIZE }, Detach, Seen; Unknown),
        variants!(DetachReason: Ended { status: Box::new(status()) }, Restarting, Detached, Switching { to: Some(DESTINATION) }; Unknown),
        variants!(Select:
            Last { lines: 1 },
            Screen,
            Since { cursor: text() },
            Command { id: text(), since: Some(text()) },
            Rows { start: -1, end: 2, join: true }
        ),
        variants!(Input: Text { text: text() }, Raw { bytes: vec![1] }, Key { key: KEY }),
        variants!(IfBusy: Wait, Refuse),
        variants!(Until: Exit, Idle { quiet: SECOND }, Prompt, Input, State { states: vec![AgentState::Done] }, Output { generation: 1 }),
    ]
}

fn of_the_supervisor() -> Vec<Vec<Sample>> {
    let tab = Tab {
        identity: Some(text()),
        pid: 1,
        window_opened: TIME,
        wanted: Wanted::This(ID),
        by_program: true,
        only_existing: true,
        never_adopts: true,
    };
    let change = Change {
        label: Some(text()),
        workspace: Some(text()),
        restart: Some(Restart::Always),
        resume: Some(text()),
        limits: LIMITS,
        stop_timeout: Some(SECOND),
        history_lines: Some(1),
        log_size: Some(2),
        private: Some(true),
        boot: Some(true),
        tags: [(text(), None)].into(),
    };
    let health = Health {
        pid: 1,
        version: text(),
        launcher: Launcher::Direct,
        store_fault: Some(text()),
        warnings: vec![text()],
    };
    let assignment =
        Assignment { record: record(), saved: Some(saved()), cause: Cause::Boot, start: start(), pty: true };
    vec![
        variants!(supervisor::Request:
            List { usage: true },
            Records,
            Describe { session: ID.into(), usage: true },
            Find { session: ID.into(), at_once: false },
            Load { session: ID.into() },
            Create { name: name(), spec: spec(), boot: true, start: start() },
            OpenTab { tab, spec: spec(), start: start() },
            Start { session: ID.into(), start: start() },
            Restart { session: ID.into(), start: start() },
            Stop { session: ID.into() },
            Kill { session: ID.into() },
            Rename { session: ID.into(), to: name() },
            Set { session: ID.into(), change },
            Clear { session: ID.into() },
            Prune(Prune { older_than: SECOND, interrupted: true, dry_run: true, only: Some(ID) }),
            Events { since: 1, wait: true },
            Health,
            Machines,
            Layouts { seen: Some(1) },
            LeaseLayout { sockets: vec![text()], focus: Some(layout::Focus { session: Some(text()), panes: vec![3] }) },
            SaveLayout { server: Box::new(tmux_server()), contents: [(1, vec![2].into())].into() },
            LoadBuffer { contents: 1 },
            TakeOver { machine: text(), force: true },
            Yield,
            Claim { instance: name(), launcher: Launcher::Direct },
            Relink { socket: "/s".into() };
            Unknown
        ),
        variants!(supervisor::Response:
            Sessions(supervisor::SessionList { sessions: vec![summary()], cursor: 1, warnings: vec![text()] }),
            Session { session: Box::new(summary()), warnings: vec![text()] },
            Loaded { saved: Some(saved()) },
            Events { events: vec![event()], cursor: 1 },
            Health(health),
            Layouts(layout::Layouts { servers: vec![tmux_server()], sessions: Vec::new(), version: 1 }),
            Buffer { bytes: vec![1] },
            Machines { machines: vec![supervisor::OtherMachine { id: text(), sessions: Some(1), is_active: true }] },
            Assigned(Box::new(assignment)),
            Done,
            Fault { fault: fault() };
            Unknown
        ),
        variants!(Target: Name(name()), Id(ID)),
        variants!(Wanted: Any, This(ID), IfDetached(ID)),
        variants!(Cause: Requested, Boot, Recovery; Unknown),
    ]
}
