"""Initialization of a narrow U-Net from the most useful channels of a trained wide one."""

from collections import defaultdict

import torch

from napari_coronary.training.network.layers import fold_batch_norm


def list_convolutions(level_count):
    """Return {module name: (input group, output group)}. Channels that are added share a group."""
    groups = {"encoder.0.0.conv": ("image", "encoder 0"), "head": ("decoder 0", "logits")}
    for level in range(1, level_count):
        fine, coarse = f"encoder {level - 1}", f"encoder {level}"
        below = coarse if level == level_count - 1 else f"decoder {level}"
        up = f"decoder.{level_count - 1 - level}"
        groups[f"encoder.{level}.0.conv"] = fine, coarse
        groups[f"encoder.{level}.2.first.conv"] = coarse, f"residual {level}"
        groups[f"encoder.{level}.2.second.conv"] = f"residual {level}", coarse
        groups[f"{up}.narrow.conv"] = below, fine
        groups[f"{up}.mix.conv"] = fine, f"decoder {level - 1}"
    return groups


@torch.no_grad()
def copy_pruned_weights(wide, narrow, images):
    """Set the weights of `narrow` to the channels of `wide` that contribute most on `images`."""
    groups = list_convolutions(len(wide.encoder))
    inputs = {}
    hooks = [
        wide.get_submodule(name).register_forward_pre_hook(
            lambda _, arguments, name=name: inputs.update({name: arguments[0]})
        )
        for name in groups
    ]
    wide(images)
    for hook in hooks:
        hook.remove()

    importance = defaultdict(float)
    for name, (input_group, _) in groups.items():
        weight = wide.get_submodule(name).weight
        variance = inputs[name].var((0, 2, 3)) * weight.square().sum((0, 2, 3))
        importance[input_group] += variance / variance.sum()
    ranks = {group: values.argsort(descending=True) for group, values in importance.items()}
    ranks["logits"] = torch.arange(wide.head.out_channels, device=images.device)

    fold_batch_norm(narrow)
    for name, (input_group, output_group) in groups.items():
        source, target = wide.get_submodule(name), narrow.get_submodule(name)
        retained_inputs, pruned_inputs = ranks[input_group].tensor_split([target.in_channels])
        outputs = ranks[output_group][: target.out_channels]
        weight = source.weight[outputs]
        # The bias absorbs the mean of each pruned input.
        pruned_means = inputs[name].mean((0, 2, 3))[pruned_inputs]
        offset = weight[:, pruned_inputs].sum((2, 3)) @ pruned_means
        target.bias.copy_(source.bias[outputs] + offset)
        if target.kernel_size != source.kernel_size:
            weight = weight.sum((2, 3), keepdim=True)
        target.weight.copy_(weight[:, retained_inputs])
