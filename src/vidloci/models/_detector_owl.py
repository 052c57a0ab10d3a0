"""OWL-ViT and OWLv2, through transformers."""

from collections.abc import Sequence

from PIL import Image
from torch.nn import functional
from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor

from vidloci.core import DetectorConfig, Pixels, VidlociError, pick_device, pick_precision, torch_dtype
from vidloci.models._detector import Detections
from vidloci.models._loading import load_pretrained


class OwlDetector:
    adapter_targets = r".*vision_model.*\.(q|v)_proj"
    threshold = 0.1  # OWL's confidences run far below YOLO's, so the paper's 0.6 would hardly ever fire

    def __init__(self, config: DetectorConfig, device: str) -> None:
        device = pick_device(device)
        dtype = torch_dtype(pick_precision(device))
        load = AutoModelForZeroShotObjectDetection.from_pretrained
        self.network = (
            load_pretrained(load, config.model, dtype=dtype).to(device).eval().requires_grad_(False)
        )
        if self.network.config.model_type not in ("owlvit", "owlv2"):
            raise VidlociError(f"detector.model={config.model}: not an OWL-ViT or OWLv2 model")
        self._processor = load_pretrained(AutoProcessor.from_pretrained, config.model)

    def detect(self, picture: Pixels, names: Sequence[str]) -> Detections:
        # Stretch to a square ourselves: OWLv2 would pad, and place its boxes in the padded picture.
        side = self.network.config.vision_config.image_size
        image = Image.fromarray(picture).resize((side, side), Image.Resampling.BICUBIC)
        prompts = [f"a photo of a {name}" for name in names]  # a bare noun scores several times lower
        inputs = self._processor(text=[prompts], images=image, truncation=True, return_tensors="pt")
        output = self.network(**inputs.to(self.network.device, dtype=self.network.dtype))
        logits, boxes = output.logits[0].float(), functional.normalize(output.class_embeds[0].float(), dim=-1)
        # The terms of each box's similarity to the name that it matches best.
        terms = boxes * functional.normalize(output.text_embeds[0].float(), dim=-1)[logits.argmax(1)]
        return Detections(output.pred_boxes[0, :, :2].float(), logits, terms * terms.shape[1])
