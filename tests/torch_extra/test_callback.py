"""Hugging Face's real Trainer, against the plain loop and the lasso."""

import numpy as np
import pytest
from sklearn.linear_model import Lasso

from tests.nonoverlap.oracle import draw_outputs
from tests.torch_extra.loops import Nonoverlap, flat, nn, optim, torch

transformers = pytest.importorskip("transformers", "5")
from sparsewise.torch import NonoverlapCallback  # noqa: E402

WORDS = (torch.arange(16)[:, None] + torch.arange(6)) % 20
TEXTS = [{"input_ids": row, "labels": row} for row in WORDS]
SETTINGS = {"alpha": 3e-3, "ldd": 1e-3, "exclusive": 1e-3, "layers": "model"}


def llama():
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=20,
        hidden_size=8,
        intermediate_size=12,
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.2,
    )
    return transformers.LlamaForCausalLM(config)


def trainer(folder, callback, model=None, rows=TEXTS, **changes):
    arguments = {
        "max_steps": 12,
        "learning_rate": 0.02,
        "per_device_train_batch_size": len(rows),
        "max_grad_norm": 0,
        "save_strategy": "no",
        "use_cpu": True,
        "disable_tqdm": True,
        "report_to": "none",
    }
    return transformers.Trainer(
        model or llama(),
        transformers.TrainingArguments(str(folder), **arguments | changes),
        train_dataset=rows,
        callbacks=[callback],
    )


def trained(folder, callback, checkpoint=None, **changes):
    runner = trainer(folder, callback, **changes)
    runner.train(resume_from_checkpoint=checkpoint)
    return flat(runner.model)


def by_plain_loop(bf16=False, **settings):
    model = llama()
    optimizer = optim.AdamW(model.parameters(), 0.02, weight_decay=0)
    schedule = optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / 12)
    reg = Nonoverlap(model, optimizer, **SETTINGS | settings)
    for _ in range(12):
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            loss = model(WORDS, labels=WORDS).loss
        (loss + reg.penalty()).backward()
        optimizer.step()
        schedule.step()
        reg.step()
    return flat(model)


class Interrupt(transformers.TrainerCallback):
    def on_step_end(self, *_, **__):
        raise KeyboardInterrupt


@pytest.mark.parametrize(("batches", "every"), [(1, 1), (4, 1), (2, 3)])
def test_it_matches_the_plain_loop_with_any_accumulation(tmp_path, batches, every):
    found = trained(
        tmp_path,
        NonoverlapCallback(**SETTINGS, every=every),
        gradient_accumulation_steps=batches,
        per_device_train_batch_size=16 // batches,
    )
    expected = by_plain_loop(every=every)
    assert (expected == 0).sum() > 20
    assert torch.equal(found == 0, expected == 0)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    assert (found - by_plain_loop(ldd=0)).abs().max() > 0.05


def test_it_matches_the_plain_loop_in_bf16(tmp_path):
    runner = trainer(tmp_path, NonoverlapCallback(**SETTINGS), bf16=True)
    seen = set()
    runner.model.lm_head.register_forward_hook(lambda _, __, output: seen.add(output.dtype))
    runner.train()
    found, expected = flat(runner.model), by_plain_loop(bf16=True)
    assert seen == {torch.bfloat16}
    assert ((found == 0) != (expected == 0)).sum() < 0.2 * (expected == 0).sum()
    assert (found - expected).abs().mean() < 0.1 * (found - by_plain_loop(ldd=0)).abs().mean()


@pytest.mark.parametrize("fused", [False, True])
def test_the_ldd_gradient_ignores_a_gradient_scaler(fused):
    """The Trainer scales only on a GPU, so its calls are made here."""

    def stepped(scale):
        model = llama()
        optimizer = optim.SGD(model.parameters(), 0.1, fused=fused)
        callback = NonoverlapCallback(**SETTINGS)
        callback.on_train_begin(None, None, None, model=model, optimizer=optimizer)
        scaler = torch.amp.GradScaler("cpu", scale)
        scaler.scale(model(WORDS, labels=WORDS).loss).backward()
        scaler.step(optimizer)
        callback.on_optimizer_step()
        return flat(model)

    torch.testing.assert_close(stepped(1024.0), stepped(1.0))


@pytest.mark.parametrize("settings", [{}, {"every": 2}, {"freeze_at": 5}])
def test_a_checkpoint_resumes_exactly(tmp_path, settings):
    options = {"per_device_train_batch_size": 4, "gradient_accumulation_steps": 2}
    callback = NonoverlapCallback(**SETTINGS | settings)
    whole = trained(tmp_path, callback, save_strategy="steps", save_steps=6, **options)
    again = NonoverlapCallback(**SETTINGS | settings)
    checkpoint = tmp_path / "checkpoint-6"
    assert torch.equal(trained(tmp_path / "other", again, str(checkpoint), **options), whole)
    saved = flat(transformers.LlamaForCausalLM.from_pretrained(checkpoint))
    assert (saved == 0).any()
    assert torch.equal(saved == 0, whole == 0) == ("freeze_at" in settings)


def test_an_interrupted_run_leaves_no_second_penalty(tmp_path):
    callback = NonoverlapCallback(**SETTINGS)
    runner = trainer(tmp_path, callback, optim="sgd", lr_scheduler_type="constant")
    runner.add_callback(Interrupt)
    with pytest.raises(KeyboardInterrupt):
        runner.train()
    runner.remove_callback(Interrupt)
    runner.train()
    expected = trained(tmp_path, callback, optim="sgd", lr_scheduler_type="constant", max_steps=13)
    torch.testing.assert_close(flat(runner.model), expected)


def test_a_linear_model_ends_at_the_lasso(tmp_path):
    class Regression(nn.Linear):
        def forward(self, x, labels):
            return {"loss": (super().forward(x) - labels).square().sum(dim=1).mean() / 2}

    X, Y, _ = draw_outputs(0)
    rows = torch.utils.data.StackDataset(x=torch.tensor(X / 2), labels=torch.tensor(Y))
    torch.manual_seed(0)
    model = Regression(12, 3).double()
    callback = NonoverlapCallback(alpha=0.08, ldd=0)
    trained(tmp_path, callback, model=model, rows=rows, max_steps=300, learning_rate=0.2)
    expected = Lasso(0.08, tol=1e-10).fit(X / 2, Y).coef_
    np.testing.assert_array_equal(callback.regularizer.masks()["weight"], expected != 0)
    np.testing.assert_allclose(model.weight.detach(), expected, atol=1e-3)


def test_mistakes_are_named_before_any_training(tmp_path):
    with pytest.raises(ValueError, match="alpha"):
        NonoverlapCallback(alpha=-1)
    with pytest.raises(AttributeError, match=r"call train\(\) first"):
        NonoverlapCallback().regularizer.summary()
    with pytest.raises(ValueError, match="Adafactor is not known"):
        trained(tmp_path, NonoverlapCallback(), optim="adafactor")
