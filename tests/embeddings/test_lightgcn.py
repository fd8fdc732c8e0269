import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch_geometric.nn import LightGCN as PygLightGCN

from rapidsrec.embeddings.adam import Adam
from rapidsrec.embeddings.encoders import Encoder
from rapidsrec.embeddings.factors import EncoderSettings, LightGCNSettings
from rapidsrec.embeddings.lightgcn import LightGCN, train_lightgcn
from rapidsrec.embeddings.trainer import Trainer, degree_features, ranking_loss
from rapidsrec.engines.sampling import Sampler
from rapidsrec.features.common.scores import node_scores
from rapidsrec.ops.autograd import PairDots
from rapidsrec.ops.backend import to_host
from rapidsrec.ops.sampling import ranking_batch
from tests.graphs import Toy, context_on, dense, untiled


def flat(table, dim):
    return torch.cat(list(table.detach().cpu()), dim=1)[:, :dim]


@pytest.mark.parametrize(
    ("layers", "dim", "with_features"),
    [(0, 8, False), (0, 8, True), (2, 150, True), (3, 32, False)],
)
def test_values_and_gradients_match_pyg(backend, layers, dim, with_features):
    graph = Toy(backend, users=5, items=9).graph
    features = degree_features(graph) if with_features else None
    ours = LightGCN(
        graph, LightGCNSettings(dim=dim, layers=layers, degree_features=with_features), 1
    )
    with torch.no_grad():
        for parameter in ours.parameters():
            parameter *= 20
    users, items = ranking_batch(graph.interactions, 64, 3, seed=2)
    left, right = backend.xp.repeat(users, 4), items.ravel() + graph.user_count
    scores = PairDots.apply(ours(), left, right)
    loss = ranking_loss(scores.view(-1, 4), "bpr")
    loss.backward()

    leaves = [flat(parameter, dim).requires_grad_() for parameter in ours.parameters()]
    weight = leaves[0]
    if with_features:
        weight = weight + torch.from_numpy(to_host(features)) @ leaves[1]
    theirs = PygLightGCN(graph.node_count, dim, layers)
    edges = torch.from_numpy(np.argwhere(dense(graph.union())).T)
    pairs = torch.from_numpy(np.stack([to_host(left), to_host(right)])).long()
    expected = torch.func.functional_call(theirs, {"embedding.weight": weight}, (edges, pairs))
    rows = expected.view(-1, 4)
    expected_loss = theirs.recommendation_loss(
        rows[:, :1].expand(-1, 3).flatten(), rows[:, 1:].flatten(), lambda_reg=0
    )
    expected_loss.backward()

    torch.testing.assert_close(scores.cpu(), expected)
    torch.testing.assert_close(loss.cpu(), expected_loss)
    for parameter, leaf in zip(ours.parameters(), leaves, strict=True):
        assert leaf.grad.abs().max() > 1e-4
        torch.testing.assert_close(flat(parameter.grad, dim), leaf.grad, atol=1e-7, rtol=1e-4)


@pytest.mark.parametrize("loss", ["bpr", "bce", "hinge"])
@pytest.mark.parametrize("layers", [0, 2])
def test_training_ranks_edges_above_non_edges(cpu, loss, layers):
    toy = Toy(cpu)
    settings = LightGCNSettings(dim=16, layers=layers, loss=loss, steps=200)
    vectors = train_lightgcn(toy.graph, settings, context_on(cpu))["vectors"]
    scores, read = node_scores(vectors, toy.graph, toy.pairs), toy.R[toy.users, toy.items] > 0
    same_user = toy.users[read][:, None] == toy.users[~read]
    assert (scores[read][:, None] > scores[~read])[same_user].mean() > 0.9


def test_content_shifts_the_item_embeddings(backend):
    toy = Toy(backend)
    plain, shifted = (
        flat(
            LightGCN(toy.graph, LightGCNSettings(dim=4, layers=0, content_weight=w), 0)(), 4
        ).numpy()
        for w in (0, 3)
    )
    rows = toy.content[:, :4]
    expected = 3 * rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    np.testing.assert_allclose(
        (shifted - plain)[:, :4], np.pad(expected, [(7, 0), (0, 0)]), atol=1e-5
    )


def test_a_learnt_projection_reaches_content_past_the_width(backend):
    """Only the last column of the content tells which items are chosen."""
    toy = Toy(backend)
    content = np.c_[np.ones((26, 4)), 3 * (toy.R.sum(0) > 2)].astype(np.float32)
    graph, gaps = replace(toy.graph, content=backend.xp.asarray(content)), []
    for rate in (0, 1):
        settings = LightGCNSettings(dim=4, layers=0, content_weight=1, content_rate=rate, steps=5)
        trainer = Trainer(model := LightGCN(graph, settings, 0), graph, settings, 0)
        for step in range(5):
            trainer.step(step)
        added = untiled(model.content(torch.zeros_like(model.embedding)).detach().cpu().numpy())
        assert not added[:7].any() and not added[:, 4:].any()
        gaps.append(np.ptp(added[7:] / np.linalg.norm(added[7:], axis=1, keepdims=True), 0).max())
    assert gaps[0] < 1e-6 and gaps[1] > 0.1


def test_a_sparse_graph_gets_more_layers(cpu):
    full = Toy(cpu).graph
    sparse = replace(full.with_edges(np.arange(full.interactions.nnz) % 4 == 0), relations={})
    assert [LightGCNSettings(layers="auto").depth(g) for g in (full, sparse)] == [3, 5]
    assert LightGCNSettings(layers=1).depth(sparse) == 1


def test_the_batch_penalty_is_the_papers_in_expectation(cpu):
    toy = Toy(cpu)
    model = LightGCN(toy.graph, LightGCNSettings(dim=8, layers=1, batch_l2=0.5), 0)
    (0 * model().sum()).backward()
    rows, (users, items) = flat(model.embedding, 8).requires_grad_(), np.nonzero(toy.R)
    squares = rows.square().sum(1)
    (0.5 / 2 * (squares[users].mean() + squares[items + 7].mean() + squares[7:].mean())).backward()
    torch.testing.assert_close(flat(model.embedding.grad, 8), rows.grad)


@pytest.mark.parametrize("decoupled", [False, True])
def test_adam_matches_the_optimiser_class(decoupled):
    ours = torch.nn.Linear(3, 2)
    theirs = copy.deepcopy(ours)
    optimizer = Adam(ours, 0.1, decoupled)
    reference = torch.optim.Adam(
        theirs.parameters(), 0.05, weight_decay=0.1, decoupled_weight_decay=decoupled
    )
    for _ in range(5):
        reference.zero_grad()
        for model in (ours, theirs):
            model(torch.eye(3)).square().sum().backward()
        optimizer.step(0.05)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_normalised_vectors_have_one_length(cpu):
    settings = LightGCNSettings(dim=100, steps=3, normalise=True)
    vectors = train_lightgcn(Toy(cpu).graph, settings, context_on(cpu))["vectors"]
    np.testing.assert_allclose(np.linalg.norm(vectors[0], axis=1), 10**0.5, rtol=1e-4)


@pytest.mark.parametrize("kind", ["sage", "hgt"])
def test_a_wide_sample_approaches_the_full_neighbourhood(cpu, kind):
    graph, wanted = Toy(cpu).graph, np.array([2, 3, 12], dtype=np.int32)
    full, narrow, wide = (
        Encoder(graph, EncoderSettings(kind=kind, dim=8, fanout=fanout), Sampler(cpu), 0)(
            [wanted], 1
        )[0, wanted]
        for fanout in (0, 1, 1000)
    )
    assert (wide - full).abs().max() < 0.2 * (narrow - full).abs().max()


def test_a_large_graph_gets_larger_batches_and_no_more_steps():
    assert LightGCNSettings().schedule(10**4) == (100, 131_072)
    assert LightGCNSettings().schedule(10**7) == (100, 2_500_000)


def test_both_devices_train_the_same_model(cpu, cuda):
    scores = []
    for backend in (cpu, cuda):
        toy = Toy(backend, users=5, items=9)
        settings = LightGCNSettings(dim=8, steps=2)
        vectors = train_lightgcn(toy.graph, settings, context_on(backend))["vectors"]
        scores.append(to_host(node_scores(vectors, toy.graph, toy.pairs)))
    np.testing.assert_allclose(*scores, atol=1e-5)
