//! Real commands under each Linux back end. Every target is a file or socket that the test made.
#![cfg(target_os = "linux")]

use std::fs;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::time::Duration;

use savant_sandbox::{Backend, Config, Ending, Job, Process, Sandbox};
use tokio_util::sync::CancellationToken;

const CONFINED: [Backend; 2] = [Backend::Namespaces, Backend::Landlock];
const ALL: [Backend; 3] = [Backend::Namespaces, Backend::Landlock, Backend::None];

struct Bench {
    sandbox: Sandbox,
    workspace: PathBuf,
    home: PathBuf,
    _parent: tempfile::TempDir,
}

impl Bench {
    fn new(backend: Backend) -> Self {
        Self::under("/var/tmp", backend)
    }

    fn under(folder: &str, backend: Backend) -> Self {
        let parent = tempfile::tempdir_in(folder).unwrap();
        let [workspace, home] = ["project", "home"].map(|name| parent.path().join(name));
        fs::create_dir_all(workspace.join(".git")).unwrap();
        fs::create_dir_all(home.join(".npm")).unwrap();
        fs::write(home.join("notes"), "mine").unwrap();
        fs::write(home.join(".npm/cached"), "from the cache").unwrap();
        let path = std::env::var("PATH").unwrap();
        let variables = [
            ("PATH", &*path),
            ("HOME", home.to_str().unwrap()),
            ("MY_API_KEY", "hunter2"),
            ("ODD", "hunter3"),
        ];
        let sandbox = Sandbox::new(Config {
            workspace: workspace.clone(),
            environment: variables.map(|(name, value)| (name.into(), value.into())).into(),
            secret_variables: vec!["ODD".into()],
            protected: vec![workspace.join(".git")],
            backend: Some(backend),
        });
        assert_eq!(sandbox.backend(), backend, "{:?}", sandbox.refusals());
        Self { sandbox, workspace, home, _parent: parent }
    }

    fn start(&self, line: &str) -> Process {
        self.sandbox.spawn(Job { line, folder: &self.workspace, is_check: false }).unwrap()
    }

    async fn run(&self, line: &str) -> (Ending, String) {
        let process = self.start(line);
        let ending = process.finish(Duration::from_secs(60), &CancellationToken::new()).await;
        (ending, process.take_output())
    }

    async fn succeeds(&self, line: &str) -> String {
        let (ending, output) = self.run(line).await;
        assert_eq!(ending, Ending::Exited(0), "{}: {line}: {output}", self.sandbox.backend());
        output
    }

    async fn fails(&self, line: &str) {
        let (ending, output) = self.run(line).await;
        assert!(
            matches!(ending, Ending::Exited(1..)),
            "{}: {line}: {output}",
            self.sandbox.backend()
        );
    }

    /// Whether any process still holds the lock that the command under test took.
    fn has_survivors(&self) -> bool {
        fs::File::open(self.workspace.join("held")).unwrap().try_lock().is_err()
    }

    async fn wait_for(&self, name: &str) {
        while !self.workspace.join(name).exists() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

#[tokio::test]
async fn writes_land_only_in_the_workspace_and_the_temporary_folder() {
    for backend in CONFINED {
        let bench = Bench::new(backend);
        bench.succeeds("mkdir a b; echo 1 > a/f; mv a/f b; ln b/f a/g; echo 2 > $TMPDIR/t; echo 3 > /dev/null").await;
        assert_eq!(bench.succeeds("cat a/g $TMPDIR/t ~/notes").await, "1\n2\nmine");
        for line in [
            "echo > ../new",
            "echo > ~/notes",
            "rm ~/notes",
            "ln -s ~/notes l; echo > l",
            "ln ~/notes h",
        ] {
            bench.fails(line).await;
        }
        assert_eq!(fs::read_to_string(bench.home.join("notes")).unwrap(), "mine");
    }
}

#[tokio::test]
async fn namespaces_protect_paths_inside_the_workspace() {
    let bench = Bench::new(Backend::Namespaces);
    for line in ["echo > .git/config", "mv .git gone", "chmod 777 .."] {
        bench.fails(line).await;
    }
}

#[tokio::test]
async fn a_workspace_under_tmp_is_real_and_the_rest_of_tmp_is_a_layer() {
    let bench = Bench::under("/tmp", Backend::Namespaces);
    bench.succeeds("echo 1 > kept; echo 2 > ../lost").await;
    assert_eq!(bench.succeeds("cat kept ../lost").await, "1\n2\n");
    assert!(bench.workspace.join("kept").exists() && !bench.workspace.join("../lost").exists());
}

#[tokio::test]
async fn caches_can_be_written_and_the_users_stay_as_they_were() {
    for backend in CONFINED {
        let bench = Bench::new(backend);
        assert_eq!(bench.succeeds("cat ~/.npm/cached").await, "from the cache");
        let cache = "${npm_config_cache:-$HOME/.npm}";
        bench.succeeds(&format!("mkdir -p {cache} $GOCACHE; echo new > {cache}/cached")).await;
        assert_eq!(bench.succeeds(&format!("cat {cache}/cached")).await, "new\n");
        assert_eq!(fs::read_to_string(bench.home.join(".npm/cached")).unwrap(), "from the cache");
    }
}

#[tokio::test]
async fn a_tool_can_make_a_throw_away_folder_in_the_home() {
    let bench = Bench::new(Backend::Namespaces);
    bench.succeeds("mkdir ~/.tool; echo 1 > ~/.tool/state").await;
    assert_eq!(bench.succeeds("cat ~/.tool/state").await, "1\n");
    assert!(!bench.home.join(".tool").exists());
}

#[tokio::test]
async fn the_hosts_services_are_out_of_reach() {
    for backend in ALL {
        let bench = Bench::new(backend);
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let _unix = UnixListener::bind(bench.workspace.join("../socket")).unwrap();
        for line in [
            &format!("echo > /dev/tcp/127.0.0.1/{}", tcp.local_addr().unwrap().port()),
            "python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"../socket\")'",
        ] {
            let reached = bench.run(line).await.0 == Ending::Exited(0);
            assert_eq!(reached, backend == Backend::None, "{backend}: {line}");
        }
    }
}

#[tokio::test]
async fn keys_are_not_in_the_environment() {
    for backend in ALL {
        let output = Bench::new(backend).succeeds("env").await;
        assert!(output.contains("HOME=") && !output.contains("hunter"), "{output}");
    }
    for backend in CONFINED {
        Bench::new(backend).fails("cat /proc/$PPID/environ").await;
    }
}

#[tokio::test]
async fn s1_nothing_waits_for_a_person() {
    for backend in ALL {
        let bench = Bench::new(backend);
        assert_eq!(bench.succeeds("cat; read line || echo end").await, "end\n");
        bench.fails("read password < /dev/tty").await;
        let git = "git -c user.name=a -c user.email=a@localhost -c core.pager='sleep 300'";
        bench
            .succeeds(&format!(
                "git init -q r; cd r; {git} commit -qm one --allow-empty; {git} -p log"
            ))
            .await;
        let (ending, output) = bench.run(&format!("cd r; {git} commit --allow-empty")).await;
        assert!(ending == Ending::Exited(1) && output.contains("empty commit message"), "{output}");
    }
}

#[tokio::test]
async fn s2_a_descendant_that_holds_the_pipe_is_not_awaited() {
    for backend in ALL {
        let bench = Bench::new(backend);
        let line = "exec 9> held; flock 9; sleep 300 & setsid sleep 300 & echo ok";
        assert_eq!(bench.succeeds(line).await, "ok\n");
        assert!(!bench.has_survivors(), "{backend}");
    }
}

#[tokio::test]
async fn s3_a_stopped_command_takes_its_whole_tree_with_it() {
    let line = "exec 9> held; flock 9; echo so far; trap '' TERM; \
                (setsid sh -c 'sleep 300 & touch ready; wait' &); sleep 300";
    for backend in ALL {
        for (limit, expected) in
            [(Duration::ZERO, Ending::TimedOut), (Duration::MAX, Ending::Stopped)]
        {
            let bench = Bench::new(backend);
            let (bystander, process) = (bench.start("sleep 300"), bench.start(line));
            bench.wait_for("ready").await;
            let cancel = CancellationToken::new();
            if expected == Ending::Stopped {
                cancel.cancel();
            }
            assert_eq!(process.finish(limit, &cancel).await, expected);
            assert_eq!(process.take_output(), "so far\n");
            assert!(!bench.has_survivors(), "{backend}");
            assert_eq!(bystander.ending(), None);
        }
    }
}

#[tokio::test]
async fn s4_endless_output_is_capped() {
    let bench = Bench::new(Backend::Namespaces);
    let (ending, output) = bench.run("yes").await;
    assert!(ending == Ending::Flooded && output.len() < 21_000, "{ending:?}");
    let saved = output.split(" are in ").nth(1).unwrap().split(' ').next().unwrap();
    assert_eq!(fs::metadata(saved).unwrap().len(), 16 << 20);

    let (ending, output) = bench
        .run("echo start; head -c 5000000 /dev/zero | tr '\\0' x; echo ' error: no' >&2; exit 1")
        .await;
    assert_eq!(ending, Ending::Exited(1));
    assert!(
        output.starts_with("start\n")
            && output.ends_with("error: no\n")
            && output.contains("4980017 bytes left out")
    );
}

#[tokio::test]
async fn s5_invalid_utf8_becomes_valid_text() {
    assert_eq!(Bench::new(Backend::Namespaces).succeeds("printf 'a\\377b'").await, "a\u{fffd}b");
}

#[tokio::test]
async fn s6_a_failure_to_start_carries_its_cause() {
    for backend in ALL {
        let bench = Bench::new(backend);
        let job = Job { line: "true", folder: &bench.workspace.join("gone"), is_check: false };
        let error = bench.sandbox.spawn(job).err().unwrap().to_string();
        assert!(error.contains("No such file or directory"), "{error}");
    }
}

#[tokio::test]
async fn a_signal_shows_in_the_status() {
    for backend in ALL {
        assert_eq!(Bench::new(backend).run("kill -TERM $$").await.0, Ending::Exited(143));
    }
}
