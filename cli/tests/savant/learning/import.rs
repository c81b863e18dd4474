//! Skills of other tools.

use super::*;

#[test]
fn each_tools_skills_go_to_quarantine_with_what_they_lack() {
    let claw = "---\nname: board\ndescription: Use for: cards\nhomepage: x\nmetadata:\n  { \"openclaw\": { \"os\": [\"plan9\"],\n    \
        \"requires\": { \"bins\": [\"sh\", \"no-such\"], \"anyBins\": [\"sh\", \"no\"], \"env\": [\"BOARD_TOKEN\", \"HOME\"] }, }, }\n---\nRun {baseDir}/go.\n";
    let project = Project::new(&[
        (
            ".claude/skills/My_Notes/SKILL.md",
            "---\nallowed-tools: [Read, Bash]\nhooks: {Stop: []}\n---\n# Take notes\n\nNow: !`date`\n",
        ),
        (
            "../user/.claude/plugins/cache/market/kit/1.0/skills/plain/SKILL.md",
            &skill_file("Other", "Plain."),
        ),
        ("../user/.codex/skills/.system/builtin/SKILL.md", &skill_file("builtin", "Theirs.")),
        ("../user/.agents/skills/docs/SKILL.md", &skill_file("docs", "Look it up.")),
        (
            "../user/.agents/skills/docs/agents/openai.yaml",
            "policy: {allow_implicit_invocation: false}\ndependencies:\n  tools: [{type: mcp, value: manuals}]\n",
        ),
        ("../user/.openclaw/skills/board/SKILL.md", claw),
        ("../user/.openclaw/skills/board/go", "echo"),
        ("../user/.openclaw/skills/board/scripts/a.sh", "set -e\nown() { ls; }\nown | no-tool x\n"),
        (
            "../user/.openclaw/skills/board/scripts/b.py",
            "import os.path, sys\nfrom no_module.x import y\nimport b\n",
        ),
        ("../user/.openclaw/skills/board/.env", "KEY=1"),
        ("../user/.openclaw/skills/torn/SKILL.md", "---\ndescription: \"\n---\n"),
        ("../user/.openclaw/skills/leaky/SKILL.md", &skill_file("leaky", "x")),
    ]);
    project.sh("ln -s /etc/hostname ../user/.openclaw/skills/leaky/key");
    let said = project.does(&["skills", "import"]).unwrap_err();
    insta::assert_snapshot!(said.replace(&*project.root.with_file_name("user").to_string_lossy(), "~"), @r#"
    project  my-notes: lacks its hooks, which Savant does not run; the output of its inline !`commands`
    user     plain: can run here
    user     board: lacks the system plan9; Python's no_module; the program no-such; the program no-tool; the secret BOARD_TOKEN, which commands are not given; its file .env, which may hold secrets
    user     docs: lacks the MCP server manuals

    4 skills in quarantine. `savant skills trust NAME` shows one and releases it.
    error: leaky was not imported: ~/.openclaw/skills/leaky/key: this link leaves the skill, or leads to no file
    error: torn was not imported: ~/.openclaw/skills/torn/SKILL.md: its front matter is broken: found unexpected end of stream at line 3 column 1, while scanning a quoted scalar at line 2 column 14
    "#);
    assert!(!project.run([load("plain"), done()]).sent("Plain."));

    ["plain", "docs", "board", "my-notes"]
        .iter()
        .for_each(|name| drop(project.ok(&format!("skills trust {name} --yes"))));
    let run = project.run([load("board"), load("docs"), done()]);
    assert!(
        run.sent("- my-notes: Take notes")
            && run.sent("- board: Use for: cards")
            && !run.sent("- docs:")
    );
    assert!(
        run.said("tool")[0].contains("/output/skills/board/go.")
            && run.said("tool")[1].starts_with("Look it up.")
    );
    assert!(project.ok("skills import .claude").contains("is released already"));
    project.refuses("skills import nowhere", "nowhere: No such file");
}
