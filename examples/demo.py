"""Train a one-step sampler on the paper's hardest curve, score it, and draw it."""

import ct_physics as ct

task = ct.problem("double_ellipse")
data = task.sample(10_000)
model = ct.fit(data, task.residual)
samples = model.sample(50_000, project=False, seed=0)

print(ct.evaluate(model, task.sample(10_000, seed=1)))
ct.plot_samples(samples, data, task.residual).savefig("demo.png", dpi=120)
print("Saved demo.png")
