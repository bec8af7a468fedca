"""Includes point one way, and only kernels/ sees CUDA's headers. See docs/architecture.md."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# A folder may include itself and the layers above its own, but not its neighbours.
LAYERS = [
    {"common/base"},
    {"common/model"},
    {"common/rpc"},
    {"gate", "formats"},
    {"kernels", "agent", "coordinator"},
    {"cli"},
]
DEPTH = {folder: depth for depth, layer in enumerate(LAYERS) for folder in layer}
KNOW_NO_NETWORK = {"common/base", "common/model", "gate", "formats", "kernels"}
NETWORK = re.compile(r"common/rpc/|grpc")
NVIDIA = re.compile(
    r"(cuda|cublas|cudnn|cufft|cusparse|cutensor|nccl|nvml|nvrtc)\w*\.h$"
)


def folder_of(path):
    return next((folder for folder in DEPTH if path.startswith(folder + "/")), None)


def is_allowed(source, header):
    own, other = folder_of(source), folder_of(header)
    if own in KNOW_NO_NETWORK and NETWORK.match(header):
        return False
    if other is not None:
        return other == own or DEPTH[other] < DEPTH[own]
    if header.startswith("gpugate/"):
        return own != "common/base"
    return not header.startswith("tests/") and (
        own == "kernels" or not NVIDIA.match(header)
    )


class LayoutTest(unittest.TestCase):
    def test_includes_point_one_way(self):
        includes = [
            (str(file.relative_to(ROOT)), header)
            for folder in DEPTH
            for file in (ROOT / folder).rglob("*")
            if file.suffix in {".cc", ".cu", ".h"}
            for header in re.findall(
                r'^#include ["<](.+?)[">]', file.read_text(), re.MULTILINE
            )
        ]
        self.assertEqual({folder_of(source) for source, _ in includes}, set(DEPTH))
        self.assertEqual(
            [include for include in includes if not is_allowed(*include)], []
        )

    def test_wrong_includes_are_noticed(self):
        for source, header in [
            ("gate/judge.cc", "coordinator/store/store.h"),
            ("gate/judge.cc", "formats/reports/table.h"),
            ("coordinator/rollouts/engine.cc", "agent/trials/mig.h"),
            ("common/base/text.cc", "gpugate/v1/trial.pb.h"),
            ("agent/main.cc", "nvml.h"),
            ("kernels/runner/main.cc", "grpcpp/grpcpp.h"),
            ("cli/main.cc", "tests/support/replay.h"),
        ]:
            with self.subTest(source=source, header=header):
                self.assertFalse(is_allowed(source, header))


if __name__ == "__main__":
    unittest.main(argv=[__file__])
