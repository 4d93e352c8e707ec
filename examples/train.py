"""An ordinary script that knows nothing of leakloop. Its total keeps every step's graph.

leakloop watch -- python examples/train.py
"""

import torch

model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
optimizer = torch.optim.AdamW(model.parameters())
total = torch.zeros(())
for batch in torch.randn(200, 8, 64):
    optimizer.zero_grad()
    loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
    total += loss
print(f"mean loss {total.item() / 200:.3f}")
