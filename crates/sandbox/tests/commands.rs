//! Real commands under each Linux back end. Every target is a file or socket that the test made.
#![cfg(target_os = "linux")]

use std::fs;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::time::Duration;

use savant_sandbox::{Access, Backend, Config, Ending, Job, Lack, Process, Sandbox};
use tokio_util::sync::CancellationToken;

const CONFINED: [Backend; 2] = [Backend::Namespaces, Backend::Landlock];
const ALL: [Backend; 3] = [Backend::Namespaces, Backend::Landlock, Backend::None];

struct Bench {
    sandbox: Sandbox,
    access: Access,
    workspace: PathBuf,
    home: PathBuf,
    _parent: tempfile::TempDir,
}

impl Bench {
    fn new(backend: Backend) -> Self {
        Self::under("/var/tmp", backend, false)
    }

    fn under(folder: &str, backend: Backend, read_only: bool) -> Self {
        let parent = tempfile::tempdir_in(folder).unwrap();
        let [workspace, home] = ["project", "home"].map(|name| parent.path().join(name));
        let hidden = [home.join(".ssh"), workspace.join("app/.env")];
        for file in
            [workspace.join(".git/config"), workspace.join("app/.env"), home.join(".ssh/id")]
        {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "original").unwrap();
        }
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
            protected: [".git/config", ".git/hooks", "rules"]
                .map(|name| workspace.join(name))
                .into(),
            salvage: home.join("salvage"),
            hidden: Some(std::sync::Arc::new(move || hidden.to_vec())),
            read_only,
            backend: Some(backend),
            ..Config::default()
        });
        assert_eq!(sandbox.backend(), backend, "{:?}", sandbox.refusals());
        Self { access: Access::default(), sandbox, workspace, home, _parent: parent }
    }

    fn start(&self, line: &str) -> Process {
        self.sandbox.spawn(Job { access: &self.access, ..Job::new(line, &self.workspace) }).unwrap()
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
            "echo > ../new", "echo > ~/notes", "rm ~/notes", "ln -s ~/notes l; echo > l",
            "ln ~/notes h",
        ] {
            bench.fails(line).await;
        }
        assert_eq!(fs::read_to_string(bench.home.join("notes")).unwrap(), "mine");
    }
}

#[tokio::test]
async fn protected_paths_are_as_they_were_after_any_command() {
    for backend in CONFINED {
        let bench = Bench::new(backend);
        bench.succeeds("echo 1 > .git/HEAD").await;
        for line in [
            "echo > .git/config",
            "mkdir .git/hooks; echo > .git/hooks/x; echo > rules",
            "mv .git gone",
            "rm -rf .git",
        ] {
            bench.run(line).await;
            assert_eq!(
                fs::read_to_string(bench.workspace.join(".git/config")).unwrap(),
                "original",
                "{backend}: {line}"
            );
            assert!(
                !bench.workspace.join(".git/hooks").exists()
                    && !bench.workspace.join("rules").exists()
            );
        }
    }
}

#[tokio::test]
async fn a4_hidden_files_stay_hidden_or_are_declared() {
    let bench = Bench::new(Backend::Namespaces);
    for line in [
        "cat app/.env ~/.ssh/id",
        "ln app/.env l; cp app/.env c; cat l c",
        "mv app moved",
        "cat moved/.env; grep -r original moved",
    ] {
        assert!(!bench.run(line).await.1.contains("original"), "{line}");
    }
    assert!(bench.sandbox.exposed(&bench.access).is_empty());

    let bench = Bench::new(Backend::Landlock);
    bench.fails("cat ~/.ssh/id").await;
    assert_eq!(bench.sandbox.exposed(&bench.access), [bench.workspace.join("app/.env")]);
}

#[tokio::test]
async fn a5_a_read_only_workspace_stays_as_it_is() {
    for (backend, folder) in
        CONFINED.into_iter().flat_map(|backend| [(backend, "/tmp"), (backend, "/var/tmp")])
    {
        let bench = Bench::under(folder, backend, true);
        let (_, output) = bench.run("echo built > new; rm .git/config; cat new").await;
        assert_eq!(output == "built\n", backend == Backend::Namespaces, "{output}");
        assert!(
            !bench.workspace.join("new").exists() && bench.workspace.join(".git/config").exists()
        );
    }
}

#[tokio::test]
async fn a_server_is_reachable_from_later_commands_and_through_a_forward() {
    use tokio::io::AsyncReadExt;
    let bench = Bench::new(Backend::Namespaces);
    let serve = "import socket\ns = socket.create_server(('127.0.0.1', 4040))\nopen('ready', 'w')\nwhile True: s.accept()[0].sendall(b'hi')";
    let server = bench.start(&format!("python3 -c \"{serve}\""));
    bench.wait_for("ready").await;
    assert_eq!(bench.succeeds("cat < /dev/tcp/127.0.0.1/4040").await, "hi");

    let (address, mut answer) = (bench.sandbox.forward(4040, &server).unwrap(), String::new());
    tokio::net::TcpStream::connect(address)
        .await
        .unwrap()
        .read_to_string(&mut answer)
        .await
        .unwrap();
    assert_eq!(answer, "hi");
}

#[tokio::test]
async fn a_failure_names_what_was_withheld_and_that_grant_mends_it() {
    for backend in CONFINED {
        let mut bench = Bench::new(backend);
        let (tcp, outside) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), bench.workspace.with_file_name("data"));
        let (port, socket) =
            (tcp.local_addr().unwrap().port(), bench.workspace.with_file_name("socket"));
        let _unix = UnixListener::bind(&socket).unwrap();
        fs::create_dir(&outside).unwrap();
        let connect = format!("echo > /dev/tcp/127.0.0.1/{port}");
        let no_port = if backend == Backend::Landlock { Lack::Loopback } else { Lack::Port(port) };
        let unix = format!(
            "python3 -c 'import socket as s, sys; s.socket(s.AF_UNIX).connect(sys.argv[1])' {0} || {{ echo no {0}; false; }}",
            socket.display()
        );
        for (line, lack, access) in [
            (connect.clone(), no_port.clone(), Access { ports: vec![port], ..Access::default() }),
            (connect, no_port, Access { network: true, ..Access::default() }),
            (
                unix,
                Lack::Socket(socket.clone()),
                Access { sockets: vec![socket], ..Access::default() },
            ),
            (
                format!("touch {}/x", outside.display()),
                Lack::Folder(outside.clone()),
                Access { folders: vec![outside], ..Access::default() },
            ),
        ] {
            bench.access = Access::default();
            let (_, output) = bench.run(&line).await;
            assert_eq!(
                bench.sandbox.lack(&output, &bench.access),
                Some(lack),
                "{backend}: {output}"
            );
            bench.access = access;
            bench.succeeds(&line).await;
        }
        assert_eq!(
            bench.sandbox.lack(
                "assert 'Connection refused' == 'ok'\nat app/.env.example:1",
                &Access::default()
            ),
            None
        );
    }
}

#[tokio::test]
async fn what_a_command_with_the_network_downloads_is_kept_and_seen() {
    let mut bench = Bench::new(Backend::Namespaces);
    bench.fails("cat ~/.npm/_cacache/package").await;
    bench.access.network = true;
    bench.succeeds("echo fetched > ~/.npm/_cacache/package; echo planted > ~/.npm/cached").await;
    bench.access.network = false;
    assert_eq!(
        bench.succeeds("cat ~/.npm/_cacache/package ~/.npm/cached").await,
        "fetched\nfrom the cache"
    );
    assert!(bench.home.join(".npm/_cacache/package").exists());
}

#[tokio::test]
async fn a_workspace_under_tmp_is_real_and_the_rest_of_tmp_is_a_layer() {
    let bench = Bench::under("/tmp", Backend::Namespaces, false);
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
        let gone = bench.workspace.join("gone");
        let job = Job::new("true", &gone);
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

#[tokio::test]
async fn a_scratch_takes_the_workspaces_writes_and_leaves_nothing() {
    for backend in CONFINED {
        let bench = Bench::new(backend);
        let (scratch, project) = (bench.sandbox.scratch().unwrap(), bench.workspace.display());
        let line = format!(
            "mkdir -p a/b && echo made > a/b/c && cat a/b/c; chmod 0 a; rm -r {project}/.git; cat {project}/app/.env"
        );
        let process = bench
            .sandbox
            .spawn(Job { scratch: Some(&scratch), ..Job::new(&line, &scratch.folder) })
            .unwrap();
        process.finish(Duration::from_secs(60), &CancellationToken::new()).await;
        let output = process.take_output();
        assert!(output.starts_with("made") && !output.contains("original"), "{output}");
        assert_eq!(scratch.folder == bench.workspace, backend == Backend::Namespaces);
        assert!(
            bench.workspace.join(".git/config").exists() && !bench.workspace.join("a").exists()
        );
        let private = bench.sandbox.temporary_folder().unwrap().parent().unwrap().to_owned();
        drop((scratch, bench));
        assert!(!private.exists());
    }
}
