"""A small whole run of Lightning or of transformers' Trainer. It knows nothing of leakloop.

Usage: framework_program.py lightning | transformers
"""

import sys
import tempfile
from typing import Any

import torch


def lightning_run(folder: str) -> None:
    import lightning

    class Classifier(lightning.LightningModule):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            nn = torch.nn
            self.layers = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))

        def training_step(self, batch: Any, _: int) -> Any:
            loss = torch.nn.functional.cross_entropy(self.layers(batch[0]), batch[1])
            self.log("loss", loss)
            return loss

        def validation_step(self, batch: Any, _: int) -> None:
            self.log("accuracy", (self.layers(batch[0]).argmax(1) == batch[1]).float().mean())

        def configure_optimizers(self) -> Any:
            return torch.optim.AdamW(self.parameters())

    data = torch.utils.data
    loaders = [
        data.DataLoader(data.TensorDataset(torch.randn(n, 64), torch.randint(10, (n,))), 16)
        for n in (1600, 160)
    ]
    trainer = lightning.Trainer(max_epochs=4, accelerator="cpu", default_root_dir=folder)
    trainer.fit(Classifier(), *loaders)


def transformers_run(folder: str) -> None:
    import transformers

    def padded(rows: list[Any]) -> dict[str, Any]:
        batch = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
        return {"input_ids": batch, "labels": batch}

    shape = transformers.GPT2Config(vocab_size=500, n_positions=48, n_embd=32, n_layer=2, n_head=2)
    rows = [torch.randint(500, (int(length),)) for length in torch.randint(8, 48, (400,))]
    arguments = transformers.TrainingArguments(
        folder, per_device_train_batch_size=4, eval_strategy="epoch", report_to=[], use_cpu=True
    )
    model = transformers.GPT2LMHeadModel(shape)
    transformers.Trainer(model, arguments, padded, rows, rows[:16]).train()


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        {"lightning": lightning_run, "transformers": transformers_run}[sys.argv[1]](scratch)
