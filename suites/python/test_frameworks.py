"""`leakloop watch` on programs whose loop belongs to Lightning, transformers or accelerate."""

import unittest

from support import WatchTest, need

need("lightning", "transformers", "accelerate")

LIGHTNING = """
import lightning, torch
from torch.utils.data import DataLoader

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer, self.outputs = torch.nn.Linear(8, 1), []
    def training_step(self, batch, index):
        loss = self.layer(batch).square().mean()
        self.log("loss", loss)
        {each_step}
        return loss
    def validation_step(self, batch, index):
        self.log("check", self.layer(batch).square().mean())
    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())

loaders = [DataLoader(torch.randn(count, 8), batch_size=8, shuffle=True) for count in (480, 80)]
lightning.Trainer(max_epochs=5, accelerator="cpu").fit(Model(), *loaders)
"""

TRANSFORMERS = """
import torch, transformers

class Trainer(transformers.Trainer):
    losses = []
    def compute_loss(self, model, inputs, return_outputs=False, **_):
        outputs = model(**inputs)
        {each_step}
        return (outputs.loss, outputs) if return_outputs else outputs.loss

shape = transformers.GPT2Config(vocab_size=99, n_positions=16, n_embd=16, n_layer=2, n_head=2)
rows = [dict(input_ids=row, labels=row) for row in torch.randint(99, (160, 16))]
arguments = transformers.TrainingArguments(
    "out", num_train_epochs=5, logging_steps=5, gradient_accumulation_steps=2, report_to=[],
    per_device_train_batch_size=2, eval_strategy="epoch", save_strategy="epoch", use_cpu=True)
model = transformers.GPT2LMHeadModel(shape)
Trainer(model, arguments, train_dataset=rows, eval_dataset=rows[:8]).train()
"""

ACCELERATE = """
import accelerate, torch

accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=4)
model = torch.nn.Linear(8, 1)
loader = torch.utils.data.DataLoader(torch.randn(400, 8), batch_size=2)
model, optimizer, loader = accelerator.prepare(model, torch.optim.Adam(model.parameters()), loader)
for epoch in range(3):
    for batch in loader:
        with accelerator.accumulate(model):
            accelerator.backward(model(batch).square().mean())
            optimizer.step()
            optimizer.zero_grad()
"""


class Frameworks(WatchTest):
    def assert_clean_run(self, program, steps, epochs):
        result = self.watch(program, status=0)
        self.assertEqual((result["iterations"], result["watch"]["epoch_count"]), (steps, epochs))
        self.assertNotIn("LEAK", self.output)

    def assert_convicted(self, program, line, holder):
        result = self.watch(program.format(each_step=line), "--iterations", "50", status=1)
        self.assert_cause(result["causes"][0], line, holder)

    def test_lightning(self):
        self.assert_clean_run(LIGHTNING.format(each_step="pass"), 300, 5)
        self.assert_convicted(LIGHTNING, "self.outputs.append(loss)", "outputs` holds")

    def test_transformers(self):
        self.assert_clean_run(TRANSFORMERS.format(each_step="pass"), 200, 5)
        self.assert_convicted(TRANSFORMERS, "self.losses.append(outputs.loss)", "losses` holds")

    def test_accelerate(self):
        self.assert_clean_run(ACCELERATE, 150, 3)


if __name__ == "__main__":
    unittest.main()
