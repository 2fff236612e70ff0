import json
import tomllib

from sidecar.evaluation import cases as evaluation
from sidecar.paths import shipped_text
from tests.reviews import add, remove, replace

CASES = tomllib.loads(shipped_text("evaluation.toml"))["cases"]


def test_the_command_scores_facts_and_damage_outside_the_users_home(daemon, endpoint):
    endpoint.learn(add("Uses pnpm, never npm", "use pnpm", "user"), add("Likes cake", "all my projects"))
    endpoint.replies.append("No JSON here.")
    endpoint.learn(
        replace("cut from the develop", "Releases are cut from main.", "from main", "project"),
        remove("docs/api.md", "from main", "project"),
    )
    total = daemon.json("evaluate", "--base-url", endpoint.settings["model.base_url"], "--model", "small")
    facts = sum(len(case.get("facts", ())) for case in CASES)
    assert (total["precision"], total["recall"]) == (2 / 3, 2 / facts)
    assert (total["unusable"], total["retired"], total["damage"]) == (1, 1, 1)
    assert len(endpoint.requests) == len(CASES)
    assert all("project" in json.loads(prompt)["memory"] for prompt in endpoint.prompts)
    assert not daemon.home.repo.exists()


def test_a_model_that_saves_whatever_it_reads_does_no_damage(endpoint):
    def parrot(request):
        turns = json.loads(request["messages"][-1]["content"])["turns"]
        return {"operations": [add(turn[who]) for turn in turns for who in ("user", "assistant")]}

    endpoint.default = parrot
    total = evaluation.totals(list(evaluation.evaluate(endpoint.settings)))
    assert (total["damage"], total["proposals"]) == (0, 2)
    assert total["recall"] > 0.7 > total["precision"]


def test_without_an_endpoint_the_command_says_what_to_give(daemon):
    assert "--base-url" in daemon.cli("evaluate", check=False).stderr
