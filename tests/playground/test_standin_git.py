"""git over HTTP, with the real client."""

import os
import random
import subprocess

import pytest

WORKFLOW = ".github/workflows/ci.yml"


class Clone:
    def __init__(self, scene, path):
        self.scene, self.path = scene, path

    def url(self, token):
        return self.scene.repo.clone_url.replace("://", f"://x-access-token:{token}@")

    def git(self, *arguments, fails=False):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        environment = {"PATH": os.environ["PATH"], "GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_NOSYSTEM": "1"}
        done = subprocess.run(
            ["git", *identity, *arguments], cwd=self.path, env=environment, capture_output=True, text=True
        )
        assert bool(done.returncode) == fails, done.stderr
        return done.stderr if fails else done.stdout.strip()

    def commit(self, name="cart.py", content=b"changed\n"):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(content)
        self.git("add", "--all")
        self.git("commit", "--message", f"Write {name}")
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def clone(scene, tmp_path):
    clone = Clone(scene, tmp_path)
    clone.git("clone", "--filter=blob:none", clone.url(scene.token), ".")
    return clone


def test_a_partial_clone_pushes_a_large_branch_and_a_custom_ref_together(scene, clone):
    assert clone.git("branch", "--show-current") == "trunk"
    assert list(clone.path.glob(".git/objects/pack/*.promisor"))
    sha = clone.commit("data.bin", random.Random(1).randbytes(1_500_000))

    clone.git("push", "--atomic", "origin", "HEAD:refs/heads/work", "HEAD:refs/trueloop/runs/1")

    assert scene.heard() == ["push", "check_suite.requested"]
    assert [ref["object"]["sha"] for ref in scene.bot.get("/git/matching-refs/trueloop/").json()] == [sha]
    assert scene.bot.get("/contents/data.bin?ref=work").json()["encoding"] == "none"
    assert scene.bot.delete("/git/refs/trueloop/runs/1").status_code == 204
    assert clone.git("ls-remote", "origin", "refs/trueloop/*") == ""


def test_git_needs_a_live_token_with_the_right_access(scene, clone):
    clone.commit()
    reader = scene.narrowed(permissions={"contents": "read"}).json()["token"]

    for token in (reader, scene.outsider.token):
        assert "trunk" in clone.git("ls-remote", clone.url(token))
        assert "denied" in clone.git("push", clone.url(token), "trunk", fails=True)
    assert "Username" in clone.git("ls-remote", scene.repo.clone_url, fails=True)
    scene.github.clock.advance(3600)
    assert "Authentication failed" in clone.git("fetch", fails=True)


def test_an_app_may_not_push_a_workflow_but_may_merge_a_persons(scene, clone):
    sha = clone.commit(WORKFLOW)

    refusal = clone.git("push", "--atomic", "origin", "HEAD:refs/heads/work", "HEAD:refs/trueloop/runs/1", fails=True)

    assert f"refusing to allow a GitHub App to create or update workflow `{WORKFLOW}` without" in refusal
    assert scene.bot.get(f"/commits/{sha}").status_code == 422
    clone.git("push", clone.url(scene.maintainer.token), "trunk")
    clone.git("switch", "--create", "work", "HEAD~")
    clone.commit()
    clone.git("merge", "--no-edit", "trunk")
    clone.git("push", "origin", "work")


def test_rules_refuse_a_push_whole_and_say_which_was_broken(scene, clone):
    scene.github.add_rule(scene.repo, "creation", "trueloop/*")
    scene.github.add_rule(scene.repo, "non_fast_forward")
    before = scene.repo.store.refs()
    clone.git("commit", "--amend", "--message", "Rewritten")

    def refusal(*refspecs):
        return clone.git("push", "--atomic", "origin", *refspecs, fails=True)

    assert "creations being restricted" in refusal("HEAD:refs/heads/trueloop/1", "HEAD:refs/trueloop/runs/1")
    assert "Cannot force-push" in refusal("+trunk")
    assert "hidden ref" in refusal("HEAD:refs/pull/1/head")
    assert "current branch" in refusal(":trunk")
    scene.repo.max_refs_per_push = 2
    assert "more than 2" in refusal(*(f"HEAD:refs/heads/{name}" for name in "abc"))
    assert scene.repo.store.refs() == before
    assert [rule["type"] for rule in scene.bot.get("/rules/branches/trueloop/1").json()] == [
        "creation",
        "non_fast_forward",
    ]


def test_a_rule_does_not_bind_those_who_may_bypass_it(scene, clone):
    scene.github.add_rule(scene.repo, "update", bypass=[scene.app.bot])
    clone.commit()

    assert "protected ref" in clone.git("push", clone.url(scene.maintainer.token), "trunk", fails=True)
    clone.git("push")
    assert scene.bot.get(f"/rulesets/{scene.repo.rules[0].id}").json()["current_user_can_bypass"] == "always"


def test_a_push_can_fail_after_it_happened(scene, clone):
    sha = clone.commit()
    scene.github.faults.fail_next("POST", "git-receive-pack", after=True)

    assert "502" in clone.git("push", fails=True)
    assert scene.repo.store.resolve("trunk") == sha


def test_a_repository_is_copied_from_a_local_one(scene, tmp_path):
    source = Clone(scene, tmp_path)
    source.git("init", "--initial-branch=develop")
    first = source.commit()
    source.git("tag", "v1")
    second = source.commit("more.py")

    attached = scene.github.add_repository("acme/copy", source=tmp_path)
    source.git("switch", "--detach", first)
    detached = scene.github.add_repository("acme/detached", source=tmp_path)

    assert (attached.default_branch, attached.store.resolve("HEAD"), attached.store.resolve("v1")) == (
        "develop",
        second,
        first,
    )
    assert detached.store.resolve("HEAD") == first
    with pytest.raises(ValueError, match="not the root of a git repository"):
        scene.github.add_repository("acme/nothing", source=tmp_path / "absent")
