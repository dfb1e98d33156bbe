"""What the checks of whole networks share."""

# For the largest difference from PyTorch's result.
TOLERANCE = 1e-3


def report(name: str, difference: float, tolerance: float) -> bool:
    passed = difference <= tolerance
    verdict = "ok" if passed else "FAILED"
    print(f"{name}: largest difference {difference:.2g} (limit {tolerance:g}) {verdict}")
    return passed
