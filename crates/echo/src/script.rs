//! The commands that a shell line would run, as far as they can be known without running it.

use std::path::PathBuf;

use tree_sitter::{Node, Parser};

/// Of shells within shells.
const MAX_DEPTH: usize = 8;
const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh"];
/// Programs that run the rest of their line: the name, the options that take a value, and how many
/// operands come first.
const WRAPPERS: &[(&str, &[&str], usize)] = &[
    ("builtin", &[], 0),
    ("command", &[], 0),
    ("doas", &["-u"], 0),
    ("env", &["-u", "-C"], 0),
    ("exec", &["-a"], 0),
    ("nice", &["-n"], 0),
    ("nohup", &[], 0),
    ("setsid", &[], 0),
    ("stdbuf", &["-i", "-o", "-e"], 0),
    ("sudo", &["-u", "-g"], 0),
    ("time", &["-f", "-o"], 0),
    ("timeout", &["-s", "-k"], 1),
    ("xargs", &["-I", "-n", "-P", "-L", "-d", "-a", "-s", "-E"], 0),
];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Script {
    pub line: String,
    pub commands: Vec<Command>,
    /// Files that redirections write, from where the line starts.
    pub redirections: Vec<PathBuf>,
    /// Some part could not be read, so it may run anything.
    pub is_opaque: bool,
    /// It sets variables, which can change what any program does.
    pub sets_variables: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Command {
    pub program: String,
    /// `None` for one that depends on a variable or on another command.
    pub arguments: Vec<Option<String>>,
    /// Where earlier `cd`s have led, from where the line starts. `None` if that is unknown.
    pub folder: Option<PathBuf>,
}

impl Command {
    pub fn name(&self) -> &str {
        self.program.rsplit('/').next().unwrap_or_default()
    }
}

struct Reader {
    script: Script,
    folder: Option<PathBuf>,
}

impl Script {
    pub fn parse(line: &str) -> Self {
        let mut reader = Reader {
            script: Self { line: line.to_owned(), ..Self::default() },
            folder: Some(PathBuf::new()),
        };
        reader.read(Some(line), 0);
        reader.script
    }
}

impl Reader {
    fn read(&mut self, line: Option<&str>, depth: usize) {
        let mut parser = Parser::new();
        let ready =
            parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok() && depth < MAX_DEPTH;
        let Some((line, tree)) =
            line.filter(|_| ready).and_then(|line| Some((line, parser.parse(line, None)?)))
        else {
            self.script.is_opaque = true;
            return;
        };
        self.script.is_opaque |= tree.root_node().has_error();
        let mut pending = vec![tree.root_node()];
        while let Some(node) = pending.pop() {
            match node.kind() {
                "command" => self.add(words(node, line), depth),
                "variable_assignment" | "function_definition" => self.script.sets_variables = true,
                "file_redirect"
                    if text(node, line).contains('>') && !text(node, line).contains(">&") =>
                {
                    let target = node
                        .child_by_field_name("destination")
                        .map(|file| literal(file, line).unwrap_or(text(file, line).into()));
                    let is_scratch =
                        |file: &String| file.starts_with("/dev/") || file.contains("$TMPDIR");
                    self.script.redirections.extend(
                        target
                            .filter(|file| !is_scratch(file))
                            .map(|file| self.folder.clone().unwrap_or_default().join(file)),
                    );
                }
                // The grammar does not look inside backquotes here, and the shell does.
                "heredoc_redirect" => {
                    let is_quoted = text(node, line)
                        .lines()
                        .next()
                        .is_some_and(|first| first.contains(['\'', '"']));
                    self.script.is_opaque |= !is_quoted && text(node, line).contains('`');
                }
                _ => {}
            }
            let start = pending.len();
            pending.extend(node.named_children(&mut node.walk()));
            pending[start..].reverse();
        }
    }

    fn add(&mut self, mut words: Vec<Option<String>>, depth: usize) {
        if words.is_empty() {
            return;
        }
        let Some(program) = words.remove(0).filter(|program| {
            depth < MAX_DEPTH && (program == "[" || !program.contains(['*', '?', '[']))
        }) else {
            self.script.is_opaque = true;
            return;
        };
        let command = Command { program, arguments: words, folder: self.folder.clone() };
        let (name, arguments) = (command.name(), &command.arguments);
        let position = |found: fn(&str) -> bool| {
            arguments.iter().position(|word| word.as_deref().is_some_and(found))
        };
        // One at another path may be any program, so it counts beside what it seems to run.
        let is_transparent = !command.program.contains('/') && !["sudo", "doas"].contains(&name);
        if let Some((_, valued, operands)) = WRAPPERS.iter().find(|(wrapper, ..)| *wrapper == name)
        {
            let mut rest = self.wrapped(arguments, valued, *operands).to_vec();
            let only_looks_up =
                name == "command" && position(|word| ["-v", "-V"].contains(&word)) == Some(0);
            self.script.is_opaque |= name == "env"
                && position(|word| word.starts_with("-S") || word.starts_with("--split")).is_some();
            if !rest.is_empty() && !only_looks_up {
                rest.extend((name == "xargs").then_some(None));
                self.script.commands.extend((!is_transparent).then(|| command.clone()));
                return self.add(rest, depth + 1);
            }
        } else if SHELLS.contains(&name) {
            let inline = position(|word| {
                word.starts_with('-') && !word.starts_with("--") && word.contains('c')
            });
            match inline {
                Some(flag) => {
                    self.read(arguments.get(flag + 1).and_then(Option::as_deref), depth + 1)
                }
                // With no script to run, it runs its input.
                None => self.script.is_opaque |= position(|word| !word.starts_with('-')).is_none(),
            }
            if inline.is_some() && is_transparent {
                return;
            }
        } else if name == "eval" {
            let line =
                arguments.iter().cloned().collect::<Option<Vec<_>>>().map(|words| words.join(" "));
            return self.read(line.as_deref(), depth + 1);
        } else if name == "trap" {
            self.read(arguments.first().and_then(Option::as_deref), depth + 1);
        } else if name == "find" {
            for action in arguments
                .split(|word| {
                    word.as_deref()
                        .is_some_and(|word| word.starts_with("-exec") || word.starts_with("-ok"))
                })
                .skip(1)
            {
                let inner =
                    action.iter().take_while(|word| !matches!(word.as_deref(), Some(";" | "+")));
                self.add(
                    inner.map(|word| word.clone().filter(|word| !word.contains("{}"))).collect(),
                    depth + 1,
                );
            }
        } else if name == "cd" || name == "pushd" {
            let target =
                arguments.last().cloned().flatten().filter(|target| !target.starts_with('-'));
            self.folder =
                self.folder.take().zip(target).map(|(folder, target)| folder.join(target));
        }
        self.script.commands.push(command);
    }

    /// The command that a wrapper runs.
    fn wrapped<'a>(
        &mut self,
        mut rest: &'a [Option<String>],
        valued: &[&str],
        operands: usize,
    ) -> &'a [Option<String>] {
        while let Some(Some(word)) = rest.first() {
            let is_assignment = !word.starts_with('-') && word.contains('=');
            self.script.sets_variables |= is_assignment;
            let skipped = if valued.contains(&word.as_str()) {
                2
            } else {
                usize::from(word.starts_with('-') || is_assignment)
            };
            if skipped == 0 {
                break;
            }
            rest = rest.get(skipped..).unwrap_or_default();
        }
        rest.get(operands..).unwrap_or_default()
    }
}

fn text<'a>(node: Node, line: &'a str) -> &'a str {
    line.get(node.byte_range()).unwrap_or_default()
}

fn words(command: Node, line: &str) -> Vec<Option<String>> {
    let mut nodes: Vec<Node> = command.child_by_field_name("name").into_iter().collect();
    nodes.extend(command.children_by_field_name("argument", &mut command.walk()));
    // The grammar gives the words after a redirection to that redirection.
    if let Some(statement) =
        command.parent().filter(|parent| parent.kind() == "redirected_statement")
    {
        for redirect in statement.children_by_field_name("redirect", &mut statement.walk()) {
            nodes.extend(
                redirect.children_by_field_name("destination", &mut redirect.walk()).skip(1),
            );
        }
    }
    nodes.into_iter().map(|node| literal(node, line)).collect()
}

/// The word as the program would get it, if nothing in it is expanded. A glob stays as written.
fn literal(word: Node, line: &str) -> Option<String> {
    const PLAIN: &[&str] = &[
        "command_name", "concatenation", "number", "raw_string", "string", "string_content", "word",
    ];
    let mut pending = vec![word];
    while let Some(node) = pending.pop() {
        let has_braces = node.kind() == "concatenation"
            && text(node, line).contains('{')
            && text(node, line).contains(',');
        if !PLAIN.contains(&node.kind()) || has_braces {
            return None;
        }
        pending.extend(node.named_children(&mut node.walk()));
    }
    <[String; 1]>::try_from(shlex::split(text(word, line))?).ok().map(|[word]| word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands(line: &str) -> String {
        let script = Script::parse(line);
        let shown = script.commands.iter().map(|command| {
            let arguments = command.arguments.iter().map(|word| word.as_deref().unwrap_or("?"));
            [command.program.as_str()].into_iter().chain(arguments).collect::<Vec<_>>().join("·")
        });
        shown.chain(script.is_opaque.then(|| "OPAQUE".into())).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn every_command_is_found() {
        for (line, expected) in [
            ("cd src && git status | grep rs | head -5", "cd·src git·status grep·rs head·-5"),
            ("git commit -m 'git clean; rm x'", "git·commit·-m·git clean; rm x"),
            ("echo \"$(rm a)\" `rm b`; (c) & if d; then e; fi", "echo·?·? rm·a rm·b c d e"),
            ("A=1 timeout -s 9 5 env B=2 \\g'i't clean", "git·clean"),
            ("bash -lc 'sh -c \"rm x\"'; eval rm y", "rm·x rm·y"),
            ("ls | xargs -n 1 rm; find . -exec rm {} \\;", "ls rm·? rm·? find·.·-exec·rm·{}·;"),
            ("git >/dev/null clean -f", "git·clean·-f"),
            ("git {clean,-f}", "git·?"),
            ("$CMD x", "OPAQUE"),
            ("echo rm x | sh", "echo·rm·x sh OPAQUE"),
            ("cat <<E\n`rm x`\nE", "cat OPAQUE"),
            ("cat <<'E'\n`rm x`\nE", "cat"),
        ] {
            assert_eq!(commands(line), expected, "{line}");
        }
    }

    #[test]
    fn jumbled_and_deep_lines_never_panic() {
        let pieces = [
            "sh -c ", "eval ", "'", "\"", "$(", ")", "é", "xargs ", "timeout ", "-n ", "rm ", "|",
            ">", "<<E\n", "find -exec ",
        ];
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..3_000 {
            let line: String =
                (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(Script::parse(&line).commands.len() <= line.len());
        }
        assert!(Script::parse(&format!("{}rm x", "env ".repeat(20_000))).is_opaque);
    }
}
