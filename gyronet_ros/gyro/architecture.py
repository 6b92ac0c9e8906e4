"""Gyro-Net's shape (Table I of the paper), shared by the torch network and the compiled one."""

from typing import NamedTuple

SHORT_KERNEL, LONG_KERNEL = 7, 9  # The two branches of an IFES block.
IFC_KERNEL = 7
ATTENTION_WIDTH = 32
OUTPUT_SCALE = 0.01  # rad/s for a network output of one: the size of a cheap gyro's errors.

IFES_CHANNELS = (6, 16, 32, 64, 128)
IFES_DILATIONS = (1, 2, 4, 6, 1)


class Link(NamedTuple):
    """The IFC block and the transition layer that lead from one IFES block to the next."""

    dilation: int
    transition_kernel: int
    transition_relu: bool  # Else GELU.


LINKS = (Link(1, 1, False), Link(4, 7, False), Link(16, 7, False), Link(64, 7, True))

RECEPTIVE_FIELD = (
    1
    + (LONG_KERNEL - 1) * sum(IFES_DILATIONS)
    + (IFC_KERNEL - 1) * sum(link.dilation for link in LINKS)
)


def weight_shapes() -> dict[str, tuple[int, ...]]:
    """Every array of a stored network, by name."""
    shapes: dict[str, tuple[int, ...]] = {
        "input_mean": (6,),
        "input_scale": (6,),
        "calibration": (3, 3),
        "offset": (3,),
        "far": (),  # 0 in networks of formats 1 and 2, whose connections only wrap each stage.
    }

    def layer(name: str, outputs: int, inputs: int, kernel: int) -> None:
        shapes[f"{name}.weight"], shapes[f"{name}.bias"] = (outputs, inputs, kernel), (outputs,)

    for index, channels in enumerate(IFES_CHANNELS):
        block = f"stages.{index}.ifes" if index < len(LINKS) else "last_ifes"
        layer(f"{block}.short_branch", channels, 1, SHORT_KERNEL)
        layer(f"{block}.long_branch", channels, 1, LONG_KERNEL)
        layer(f"{block}.squeeze", ATTENTION_WIDTH, channels, 1)
        layer(f"{block}.excite", channels, ATTENTION_WIDTH, 1)
        if index < len(LINKS):
            outputs = IFES_CHANNELS[index + 1]
            layer(f"stages.{index}.ifc", outputs, channels, IFC_KERNEL)
            layer(f"stages.{index}.transition", outputs, channels, LINKS[index].transition_kernel)
    layer("head", 3, IFES_CHANNELS[-1], 1)
    return shapes
