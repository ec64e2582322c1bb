"""Models as people have them."""

import copy
import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from projects import CLASSES, Net, drawn, scaled, task_of
from torch import nn
from torchvision import models, transforms

from unlearnbench import Classifier
from unlearnbench.data.decode import CropTowardsCorner
from unlearnbench.errors import BenchError, NotApplicable
from unlearnbench.models.transformers_inputs import preprocessing


def returning(form):
    class Returns(Net):
        def forward(self, x):
            features = self.features(x).flatten(1)
            return form(self.fc(features), features)

    return Returns


def logits_of(task, images):
    """Return the original's logits, from images as they are on disk."""
    pixels = [
        task.images.dataset.preprocess(Image.fromarray(image.squeeze()).convert("RGB"))
        for image in images
    ]
    return task.models.original(0).model((scaled(np.stack(pixels)) + 1) / 2)


@pytest.mark.parametrize(
    "form",
    [
        lambda logits, features: (logits, features),
        lambda logits, features: [[features], logits.log_softmax(1)],
        lambda logits, features: {"embedding": features, "out": logits},
    ],
)
def test_a_net_may_return_more_than_its_logits(form):
    net, (images, _) = Net().eval(), drawn(1)
    task = task_of(net.state_dict(), architecture=returning(form))
    assert torch.allclose(logits_of(task, images), net(scaled(images)), atol=1e-5)


def test_logits_that_are_not_the_heads_are_refused():
    scaled_up = returning(lambda logits, _: {"logits": logits * torch.arange(4), "raw": logits})
    with pytest.raises(BenchError, match="not those of its layer 'fc'"):
        task_of(Net().state_dict(), architecture=scaled_up)


class Perceptron(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(64, 4)

    def forward(self, x):
        return self.fc(x.view(-1, 64))


class Viewing(Net):
    def forward(self, x):
        return self.fc(self.features(x).view(len(x), -1))


@pytest.mark.parametrize(("make", "faster"), [(Net, True), (Viewing, False)])
def test_the_faster_layout_is_used_only_where_the_net_takes_it(make, faster):
    net, (images, _) = make().eval(), drawn(1)
    task = task_of(net.state_dict(), architecture=make)
    assert task.models.original(0).model.encoder.channels_last == faster
    with torch.no_grad():
        assert torch.allclose(logits_of(task, images), net(scaled(images)), atol=1e-5)


@pytest.mark.parametrize("make", [lambda: Net(channels=1), Perceptron])
def test_a_net_with_one_channel(make):
    net, data = make().eval(), drawn(shape=(8, 8, 1))
    task = task_of(net.state_dict(), architecture=make, images=data)
    assert torch.allclose(logits_of(task, data[0]), net(scaled(data[0])), atol=1e-5)
    with pytest.raises(BenchError, match="one channel; give one `mean`"):
        task_of(architecture=make, mean=None, std=None)


@pytest.mark.parametrize(
    ("size", "resize"), [((12, 6), None), (8, (8, 8)), ((8, 6), (10, 12)), ((14, 6), 9)]
)
def test_inputs_that_are_squashed_or_not_square(size, resize):
    net, data = Net().eval(), drawn(shape=(15, 21, 3))
    task = task_of(net.state_dict(), images=data, size=size, resize=resize)
    theirs = transforms.Compose([transforms.Resize(resize or size), transforms.CenterCrop(size)])
    expected = np.stack([theirs(Image.fromarray(image)) for image in data[0]])
    rows = task.images.dataset.names.astype(int)
    assert np.array_equal(task.images.dataset.pixels(), expected[rows])


def test_a_timm_model_gets_timms_preprocessing():
    net, (images, _) = (
        timm.create_model("test_vit", num_classes=4).eval(),
        drawn(1, shape=(40, 50, 3)),
    )
    task = task_of(net.state_dict(), architecture="timm:test_vit", size=None, mean=None, std=None)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(net))
    expected = net(torch.stack([transform(Image.fromarray(image)) for image in images]))
    assert torch.allclose(logits_of(task, images), expected, atol=1e-5)


def test_a_timm_model_that_comes_without_a_head_gets_the_checkpoints():
    arguments = {"img_size": 14, "embed_dim": 12, "depth": 1}
    net = timm.create_model(name := "vit_small_patch14_dinov2", num_classes=4, **arguments)
    task = task_of(net.state_dict(), architecture=f"timm:{name}", arguments=arguments, size=14)
    assert torch.equal(task.models.original(0).head().weight, net.head.weight)


def test_a_distilled_transformer_has_two_heads():
    arguments = {"img_size": 16, "patch_size": 8, "embed_dim": 12, "depth": 2, "num_classes": 4}
    net = timm.create_model(name := "deit_tiny_distilled_patch16_224", **arguments).eval()
    task = task_of(net.state_dict(), architecture=f"timm:{name}", arguments=arguments, size=16)
    model, images = copy.deepcopy(task.models.original(0).model), torch.rand(3, 3, 16, 16)
    assert torch.allclose(model(images), net(2 * images - 1), atol=1e-5)
    nn.init.normal_(model.head.weight), nn.init.normal_(model.head.bias)
    task.models.save(model, "all", Path("after.pt"))
    net.load_state_dict(torch.load("after.pt"))
    assert torch.allclose(model(images), net(2 * images - 1), atol=1e-4)


def test_a_fine_tuned_googlenet_keeps_its_auxiliary_keys_but_not_their_knowledge():
    net = models.googlenet(init_weights=False).eval()
    net.fc = nn.Linear(1024, 4)
    keys = {"architecture": "torchvision:googlenet", "arguments": '{"init_weights": false}'}
    task = task_of(net.state_dict(), size=16, **keys)
    task.models.save(task.models.original(0).model, "all", Path("after.pt"))
    net.load_state_dict(torch.load("after.pt"), strict=True)
    assert not any(parameter.any() for parameter in net.aux1.parameters())


def vit_folder(folder, **how):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 2, "patch_size": 8}
    names = dict(enumerate(CLASSES[::-1]))
    config = transformers.ViTConfig(num_attention_heads=2, image_size=16, id2label=names, **sizes)
    (net := transformers.ViTForImageClassification(config).eval()).save_pretrained(folder, **how)
    processor = transformers.ViTImageProcessor(
        size={"height": 16, "width": 16}, image_std=[0.3] * 3
    )
    processor.save_pretrained(folder)
    return net, processor


@pytest.mark.parametrize("how", [{}, {"max_shard_size": 4000}])
def test_a_transformers_folder_brings_its_settings_and_is_written_back(how):
    (net, processor), (images, labels) = vit_folder("vit", **how), drawn(shape=(20, 30, 3))
    unset = dict.fromkeys(["checkpoint", "classes", "size", "mean", "std"])
    data = images, np.array(CLASSES)[labels]
    task = task_of(architecture="transformers:vit", images=data, **unset)
    inputs = processor(list(map(Image.fromarray, images[:4])), return_tensors="pt")
    assert task.classes == tuple(CLASSES[::-1])
    assert torch.allclose(logits_of(task, images[:4]), net(**inputs).logits, atol=2e-3)

    (trunk, last), pixels = task.models.original(0).halves, torch.rand(3, 3, 16, 16)
    result = Classifier(copy.deepcopy(last), nn.Linear(8, 4), nn.Linear(8, 8))
    for parameter in result.encoder.parameters():
        nn.init.normal_(parameter)
    task.models.save(result, "last-block", Path("after"))
    after, before = (task.models.load(Path(folder), None) for folder in ("after", "vit"))
    found = type(net).from_pretrained("after")((pixels - 0.5) / 0.3).logits
    assert torch.allclose(found, result(trunk(pixels)), atol=1e-4)
    assert torch.allclose(found, after.model(pixels), atol=1e-4)
    assert (before.weights, before.file) == (task.models.original(0).weights, "vit")
    assert Path("after/model.safetensors.index.json").exists() == bool(how)
    assert Path("after/preprocessor_config.json").exists()


def test_a_transformers_file_outside_its_folder_and_a_second_file_inside_it():
    net, _ = vit_folder("vit")
    models = task_of(architecture="transformers:vit", checkpoint=None, size=None).models
    loose = shutil.copy("vit/model.safetensors", "after.safetensors")
    assert models.load(Path(loose), None).weights == models.original(0).weights
    torch.save(net.state_dict(), "vit/pytorch_model.bin")
    with pytest.raises(BenchError, match=r"reads vit.model\.safetensors in place of"):
        models.load(Path("vit/pytorch_model.bin"), None)


@pytest.mark.parametrize("kind", ["ConvNext", "DeiT", "EfficientNet", "Levit", "MobileNetV2"])
def test_each_image_processor_gives_the_same_inputs_as_its_keys(kind):
    processor = getattr(pytest.importorskip("transformers"), f"{kind}ImageProcessor")()
    processor.save_pretrained("model")
    keys = preprocessing(["model"])
    image = Image.fromarray(drawn(1)[0][0]).resize((260, 300), Image.Resampling.BICUBIC)
    pixels = CropTowardsCorner(keys["size"], keys["resize"], keys["interpolation"])(image) / 255
    theirs = processor(image, return_tensors="pt").pixel_values[0].permute(1, 2, 0).numpy()
    assert np.abs(theirs * keys["std"] + keys["mean"] - pixels).mean() < 1 / 255


def test_a_binary_net_with_one_output():
    net, data = Net(1).eval(), drawn(classes=2)
    squeezed = returning(lambda logits, _: logits[:, 0].sigmoid())
    task = task_of(net.state_dict(), architecture=squeezed, images=data, classes=CLASSES[:2])
    inputs = scaled(data[0])
    assert torch.allclose(
        logits_of(task, data[0]).softmax(1)[:, 1:], net(inputs).sigmoid(), atol=1e-5
    )
    result = Classifier(task.models.original(0).model.encoder, nn.Linear(54, 2))
    task.models.save(result, "all", Path("after.pt"))
    net.load_state_dict(torch.load("after.pt"))
    assert torch.allclose(
        result((inputs + 1) / 2).softmax(1)[:, 1:], net(inputs).sigmoid(), atol=1e-5
    )


def small_swin():
    return models.SwinTransformer([2, 2], 8, [1, 2], [1, 1], [2, 2], num_classes=4)


@pytest.mark.parametrize(
    ("make", "trained"),
    [
        (lambda: models.ResNet(models.resnet.BasicBlock, [1, 1, 1, 2], 4), ["layer4.1."]),
        (
            lambda: models.mobilenet_v2(width_mult=0.1, num_classes=4),
            ["features.17.", "features.18."],
        ),
        (lambda: timm.create_model("test_vit", img_size=32, num_classes=4), ["blocks.5.", "norm."]),
        (
            lambda: models.DenseNet(4, (1, 12), 8, num_classes=4),
            ["features.denseblock2.", "features.norm5"],
        ),
        (
            lambda: models.mobilenet_v3_small(width_mult=0.2, num_classes=4),
            ["features.11.", "features.12.", "classifier.0"],
        ),
        (small_swin, ["features.3.1.", "norm."]),
    ],
)
def test_the_last_block_of_any_net(make, trained):
    net = make()
    original = task_of(net.state_dict(), architecture=make, size=32).models.original(0)
    (trunk, last), images = original.halves, torch.rand(7, 3, 32, 32)
    last = copy.deepcopy(last).requires_grad_(True)
    features = last(trunk(images))
    assert torch.allclose(features, original.model.encoder(images), atol=1e-5)
    features.square().sum().backward()
    reached = {name: p for name, p in last.named_parameters() if p.grad is not None}
    expected = {
        f"net.{name}" for name, _ in net.named_parameters() if name.startswith(tuple(trained))
    }
    assert (
        set(last.in_encoder(reached))
        == set(last.in_encoder(dict(last.named_parameters())))
        == expected
    )


def test_a_net_with_one_layer_has_no_last_block():
    task = task_of(Perceptron().state_dict(), architecture=Perceptron)
    with pytest.raises(NotApplicable, match="use --train=head"):
        _ = task.models.original(0).halves
