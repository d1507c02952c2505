"""Every trained network, by the name of its weights file."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from scenewise_models.errors import SetupError
from scenewise_models.manifest import Manifest
from scenewise_models.networks.captioner import Captioner
from scenewise_models.networks.detector import Detector
from scenewise_models.networks.hubness import Hubness
from scenewise_models.networks.regions import RegionPooler
from scenewise_models.networks.relation_classifier import RelationClassifier
from scenewise_models.networks.vsrn import PictureEncoder, TextEncoder


def save_weights(network: nn.Module, path: Path) -> None:
    """Writes the weights in half precision. The file appears whole or not at all."""
    partial = path.with_suffix(".partial")
    save_file(
        {name: value.half().cpu().contiguous() for name, value in network.state_dict().items()}, partial
    )
    partial.replace(path)


def load_weights(network: nn.Module, path: Path) -> None:
    network.load_state_dict(load_file(path))
    network.eval()


class Heads(nn.Module):
    """Each child is kept in `<its name>.safetensors`."""

    def __init__(self, manifest: Manifest) -> None:
        super().__init__()
        classes, predicates = len(manifest.classes), len(manifest.predicates)
        self.detector = Detector(classes)
        self.regions = RegionPooler(classes)
        self.relations = RelationClassifier(classes + 1 + len(manifest.other_names), predicates)
        self.caption_semantic = Captioner(
            "semantic", classes, predicates, len(manifest.words), manifest.name_nodes
        )
        self.caption_spatial = Captioner(
            "spatial", classes, predicates, len(manifest.words), manifest.name_nodes
        )
        self.search_picture = PictureEncoder(classes)
        self.search_text = TextEncoder()
        self.hubness = Hubness()

    @classmethod
    def load(cls, folder: Path) -> "Heads":
        heads = cls(Manifest.load(folder))
        for name, network in heads.named_children():
            try:
                load_weights(network, folder / f"{name}.safetensors")
            except (OSError, SafetensorError, RuntimeError) as error:
                raise SetupError(f"Cannot read {name}.safetensors in {folder}: {error}") from error
        return heads.eval()

    def save(self, folder: Path) -> None:
        for name, network in self.named_children():
            save_weights(network, folder / f"{name}.safetensors")
