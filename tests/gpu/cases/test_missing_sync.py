"""The default stream reads what a side stream has not written yet."""
import torch


def test_reads_before_the_side_stream_writes():
    side = torch.cuda.Stream()
    x = torch.zeros(128, device="cuda")
    # Loading a kernel waits for the others, so each is used once beforehand.
    torch.cuda._sleep(1)
    x.fill_(0.0).sum().item()
    with torch.cuda.stream(side):
        torch.cuda._sleep(500_000_000)
        x.fill_(1.0)
    assert x.sum().item() == 128.0
