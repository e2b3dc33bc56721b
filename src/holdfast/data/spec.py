"""The checked options of one fit."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    algorithm: str = "auto"
    domain: str | None = None
    trials: int | None = None
    steps: int | None = None
    seed: int = 0
    device: str = "auto"
    verbose: bool | None = None
    regression: bool = False
    # Names or folders of pretrained models.
    encoders: tuple[str, ...] = ()
    finetune: bool = False
    # The user's own network.
    module: object = None
    # For that, or for fine-tuning.
    learning_rate: float | None = None
    batch_size: int | None = None

    @property
    def end_to_end(self) -> bool:
        return self.finetune or self.module is not None
