"""Planted problems, whose answers are known: the heads must learn them, and only from a true signal."""

import itertools
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from vidloci.core import TrainConfig
from vidloci.search import Timeline, moment_network, through_torch
from vidloci.search._moment_head import HeadOutput, _likeness
from vidloci.search._selection import Overlaps, select
from vidloci.training.tstar._calibration import fit_confidence, fit_logistic
from vidloci.training.tstar._data import collate
from vidloci.training.tstar._losses import Prediction, standard_loss
from vidloci.training.tstar._networks import CellNetwork, MomentNetwork, PolicyNetwork, moment_optimizer
from vidloci.training.tstar._samples import Sample
from vidloci.training.tstar.reinforce import Rollout, draw_cells, policy_loss, selection_loss

WIDTH = 24
SCENES = np.eye(WIDTH, dtype="f")[:12]
NAMES = np.eye(WIDTH, dtype="f")[12:]  # at right angles to every picture, so only an adapter can join them


def sample(times_s=(), **fields):
    return Sample("", "", (), None, (), (), times_s, None, **fields)


def grids(seed, count):
    features = np.random.default_rng(seed).normal(size=(count, 1, 9, 8)).astype("f")
    return [sample(tuple(range(9)), features=each) for each in features]


def scenes(seed, queries=NAMES, count=6):
    """A video of scenes of 2 to 12 frames, 2 s apart, and a question about one of them."""
    rng = np.random.default_rng(seed)
    shown = rng.permutation(len(SCENES))[:count]
    lengths = rng.integers(2, 13, count)
    embeddings = SCENES[shown].repeat(lengths, 0) + rng.normal(0, 0.05, (lengths.sum(), WIDTH)).astype("f")
    edges_s = np.append(0, lengths.cumsum()) * 2.0
    asked = rng.integers(count)
    frames = len(embeddings)
    timeline = Timeline(
        query=queries[shown[asked]],
        whitened_query=queries[shown[asked]],
        times_s=np.arange(frames) * 2.0 + 1,
        duration_s=edges_s[-1],
        embeddings=embeddings,
        exact=np.ones(frames, bool),
        hubness=np.zeros(frames, "f"),
        likeness=_likeness(embeddings),
        logit_scale=10.0,
        logit_bias=-5.0,
    )
    return sample(timeline=timeline, spans=((edges_s[asked], edges_s[asked + 1]),))


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(
    ("form", "picks", "hidden"), [("paper", 1, 0), ("group", 1, 0), ("group", 3, 16), ("exact", 1, 0)]
)
def test_reward_rises_unless_it_is_shuffled(form, picks, hidden, shuffled):
    # A control wanders, and now and then wanders the right way, so it is judged on several seeds.
    chances = [
        chance_after_training(form, picks, hidden, shuffled, seed) for seed in range(4 if shuffled else 1)
    ]
    assert np.mean(chances) < 0.25 if shuffled else np.mean(chances) > 0.5


def chance_after_training(form, picks, hidden, shuffled, seed):
    """Only the cell with the largest second feature is rewarded."""
    torch.manual_seed(seed)
    network = CellNetwork(grids(0, 64), TrainConfig(hidden=hidden))
    optimizer = torch.optim.AdamW(network.parameters(), 0.05)
    unseen = collate(grids(999, 500)).inputs

    def chance_of_reward():
        return network(unseen)[0].softmax(1)[range(500), unseen.features[..., 1].argmax(1)].mean()

    assert chance_of_reward() < 0.15
    for step in range(100):
        inputs = collate(grids(step, 8)).inputs
        optimizer.zero_grad()
        for logits, features in zip(network(inputs)[0], inputs.features, strict=True):
            drawn = (
                torch.arange(9)[:, None]
                if form == "exact"
                else draw_cells(logits, picks, 8, torch.default_generator)
            )
            rewarded = torch.randint(9, (len(drawn), 1)) if shuffled else features[:, 1].argmax()
            rollout = Rollout(logits, drawn, (drawn == rewarded).any(1).float() - 0.25)
            policy_loss(rollout, form).backward(retain_graph=True)
        optimizer.step()
    return chance_of_reward().item()


def test_the_papers_loss_is_reward_times_cross_entropy_and_skips_failures():
    logits = torch.tensor([0.3, -1.0, 2.0])
    labels = torch.tensor([[1.0, 0, 1], [0, 1, 1]])
    entropies = torch.nn.functional.cross_entropy(logits.expand(2, -1), labels, reduction="none")
    rollout = Rollout(logits, torch.tensor([[0, 2], [1, 2], [0, 1]]), torch.tensor([1.0, -0.5, torch.nan]))
    assert policy_loss(rollout, "paper") == pytest.approx(float(entropies @ rollout.rewards[:2]))


def test_the_group_loss_follows_the_gradient_of_the_expected_reward_of_a_set():
    logits, worth = torch.tensor([1.5, -1.0, 0.3, 0], requires_grad=True), torch.tensor([0.2, 0.9, 0.4, 0])
    chances = logits.softmax(0)
    pairs = itertools.permutations(range(4), 2)
    expected = sum(chances[a] * chances[b] / (1 - chances[a]) * (worth[a] + worth[b]) for a, b in pairs)
    (true,) = torch.autograd.grad(-expected, logits)
    drawn = draw_cells(logits, 2, 100_000, torch.Generator().manual_seed(0))
    rewards = worth[drawn].sum(1)
    (sampled,) = torch.autograd.grad(policy_loss(Rollout(logits, drawn, rewards * 3 + 7), "group"), logits)
    assert (sampled * rewards.std()).tolist() == pytest.approx(true.tolist(), abs=0.003)


def test_the_exact_loss_has_the_gradient_that_sampling_estimates():
    logits, rewards = torch.tensor([0.3, -1.0, 1.0], requires_grad=True), torch.tensor([0.2, 0.9, 0.4])
    drawn = draw_cells(logits, 1, 100_000, torch.Generator().manual_seed(0))
    (sampled,) = torch.autograd.grad(
        policy_loss(Rollout(logits, drawn, rewards[drawn[:, 0]]), "paper"), logits
    )
    (exact,) = torch.autograd.grad(
        policy_loss(Rollout(logits, torch.arange(3)[:, None], rewards), "exact"), logits
    )
    assert (exact * rewards.std(correction=0)).tolist() == pytest.approx(
        (sampled / len(drawn)).tolist(), abs=0.003
    )


@pytest.mark.parametrize("form", ["group", "exact"])
@pytest.mark.parametrize("reward", [0.3, torch.nan])
def test_a_group_with_no_advantage_teaches_nothing(form, reward):
    logits = torch.tensor([0.3, -1.0, 1.0], requires_grad=True)
    loss = policy_loss(Rollout(logits, torch.arange(3)[:, None], torch.full((3,), reward)), form)
    assert (loss.item(), torch.autograd.grad(loss, logits)[0].tolist()) == (0, [0, 0, 0])


@pytest.mark.parametrize("runner_up_is_right", [True, False])
def test_selection_learns_to_spread_or_to_stay_as_the_reward_asks(runner_up_is_right):
    """The best three frames are of one scene. The reward is in another scene, or else in the third frame."""
    timeline = scenes(0, SCENES).timeline
    scene = (timeline.embeddings @ SCENES.T).argmax(1)
    best = np.flatnonzero(scene == np.bincount(scene).argmax())[:3]
    other = np.flatnonzero(scene != scene[best[0]])[0]
    logits = np.full(len(scene), -12.0)
    logits[[*best, other]] = [4, 3, 2, 0]
    rewarded = other if runner_up_is_right else best[2]
    overlaps = Overlaps(timeline, timeline.times_s, 10)
    table = torch.from_numpy(overlaps(np.arange(len(scene))))
    crowding = torch.tensor([0.0 if runner_up_is_right else 0.5, 0, 0], requires_grad=True)

    def is_shown():
        return rewarded in select(logits, overlaps, crowding.detach().numpy(), 3)[0]

    assert not is_shown()
    optimizer, generator = torch.optim.Adam([crowding], 0.02), torch.Generator().manual_seed(0)
    rewards = torch.from_numpy(np.arange(len(scene)) == rewarded).float()
    for _ in range(60):
        optimizer.zero_grad()
        selection_loss(torch.from_numpy(logits).float(), table, crowding, rewards, 3, 0, generator).backward()
        optimizer.step()
    assert is_shown()


def test_the_small_policy_has_twelve_weights_and_starts_as_the_encoder():
    example = scenes(3, SCENES)
    logits, _ = through_torch(PolicyNetwork())(example.inputs())
    assert logits[0] == pytest.approx(10 * example.timeline.embeddings @ example.timeline.query - 5, abs=1e-5)
    assert sum(each.numel() for each in PolicyNetwork().parameters()) == 12


@pytest.fixture(scope="module")
def trained():
    torch.manual_seed(0)
    config = TrainConfig(steps=120, learning_rate=0.05)
    network = MomentNetwork([scenes(seed) for seed in range(100)], config)
    optimizer = moment_optimizer(network, config)["optimizer"]
    for step in range(config.steps):
        batch = collate([scenes(8 * step + each) for each in range(8)])
        optimizer.zero_grad()
        standard_loss(
            Prediction(batch.inputs, *network(batch.inputs), batch.span_numbers, []), "group", True
        ).backward()
        optimizer.step()
    return network.eval()


def test_spans_teach_new_names_and_exact_bounds_even_beyond_the_networks_reach(trained):
    network = partial(moment_network, {name: each.numpy() for name, each in trained.state_dict().items()})
    unseen = [scenes(seed) for seed in range(5000, 5040)]
    assert max(end_s - start_s for each in unseen for start_s, end_s in each.spans) == 24
    found = []
    for each in unseen:
        logits, together = network(each.inputs())
        reading = HeadOutput(each.timeline, logits[0], together[0])
        found.append(reading.bounds(each.timeline.times_s[logits.argmax()]) == each.spans[0])
    assert np.mean(found) >= 0.95


def test_numpy_torch_and_a_padded_batch_agree(trained):
    short = scenes(1, count=2)
    frames = len(short.timeline.times_s)
    in_numpy = moment_network(
        {name: each.numpy() for name, each in trained.state_dict().items()}, short.inputs()
    )
    in_torch = through_torch(trained)(short.inputs())
    logits, together = (each.detach().numpy() for each in trained(collate([scenes(2), short]).inputs))
    for alone, converted, batched in zip(in_numpy, in_torch, [logits, together], strict=True):
        assert converted == pytest.approx(alone, abs=1e-3)
        assert batched[1, :frames] == pytest.approx(alone[0], abs=1e-3)
    assert logits[1, frames:].max() < -1000


def test_an_untrained_moment_head_ranks_as_the_encoder_does():
    example = scenes(3, SCENES)
    logits, _ = through_torch(MomentNetwork([example], TrainConfig()))(example.inputs())
    assert np.corrcoef(logits[0], example.timeline.embeddings @ example.timeline.query)[0, 1] > 0.99


def test_calibration_recovers_the_true_odds():
    rng = np.random.default_rng(0)
    logits = rng.normal(3, 4, 5000)
    labels = rng.random(5000) < 1 / (1 + np.exp(-(0.5 * logits - 2)))
    assert fit_logistic(logits[:, None], labels.tolist()) == pytest.approx((0.5, -2), abs=0.1)
    assert fit_logistic(logits[:2, None], [True, True]) is None


def test_confidence_tells_absent_from_present_and_is_withheld_from_few_examples():
    videos = [[scenes(seed, SCENES, count=2).timeline] * 10 for seed in range(30)]
    model = fit_confidence(videos)
    present = scenes(99, SCENES, count=2).timeline
    missing = SCENES[(present.embeddings @ SCENES.T).max(0).argmin()]
    absent = replace(present, query=missing, whitened_query=missing)
    assert np.append(absent.signs_of_presence(), 1) @ model < -1
    assert np.append(present.signs_of_presence(), 1) @ model > 1
    assert fit_confidence(videos[:19]) is None
    assert fit_confidence([video * 10 for video in videos[:3]]) is None
