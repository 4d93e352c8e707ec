executable('running_loss', 'running_loss.c', dependencies: leakloop_dep)
