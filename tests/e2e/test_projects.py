"""Headless runs in git repositories, with default settings."""

from tests.e2e.scripted_model import use
from tests.repositories import repository, worktree


def test_a_fact_from_a_worktree_reaches_the_main_tree_and_no_other_repository(fresh):
    main, other = repository(fresh.folder("shop")), repository(fresh.folder("blog"))
    fresh.up().cwd = worktree(main, fresh.root.parent / "fix")
    fresh.headless("Save it.", use("memory_remember", target="project", text="Builds use Bazel"))
    fresh.cwd = other
    assert "Bazel" not in fresh.headless("Hello.")[0].text
    fresh.configure({"daemon.autostart": False})
    fresh.stop()  # the plugin finds the project by itself
    fresh.cwd = main
    assert "Bazel" in fresh.headless("Hello again.")[0].system
