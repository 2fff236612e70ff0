def test_a_fragment_has_the_project_of_the_current_folder_or_says_that_it_has_none(daemon):
    shop, blog = daemon.workspace("shop"), daemon.workspace("blog")
    (inner := shop / "src").mkdir()
    daemon.call("remember", text="Uses zsh")
    daemon.call("remember", text="Ships on Tuesdays", target="project", workspace=shop)
    daemon.call("remember", text="Posts on Fridays", target="project", workspace=blog)

    assert daemon.cli("export", "all.md", cwd=inner).stderr == ""
    text = (inner / "all.md").read_text(encoding="utf-8")
    assert "zsh" in text and "Tuesdays" in text and "Fridays" not in text
    text = daemon.cli("export", "--format", "agents", "--only-project", cwd=shop).stdout
    assert "Tuesdays" in text and "zsh" not in text
    text = daemon.cli("export", "--format", "agents", "-w", blog, cwd=shop).stdout
    assert "Fridays" in text and "Tuesdays" not in text

    outside = daemon.cli("export", "--format", "agents")
    assert "zsh" in outside.stdout and "no project's memory is included" in outside.stderr
    for options in (["--only-project"], ["-w", daemon.root.parent]):
        refused = daemon.cli("export", "--format", "agents", *options, check=False)
        assert refused.returncode == 1 and "not in a workspace" in refused.stderr
