"""Between video frames and RGB code values."""

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

# The shares of red and blue in luma, by ITU-T H.273 matrix code.
BT709, BT601, BT2020 = (0.2126, 0.0722), (0.299, 0.114), (0.2627, 0.0593)
LUMA_SHARES = {1: BT709, 4: (0.3, 0.11), 5: BT601, 6: BT601, 7: (0.212, 0.087), 9: BT2020, 10: BT2020}
LIMITED_ZEROS, LIMITED_SPANS = np.array([16, 128, 128]) * 256, np.array([219, 224, 224]) * 256
PRECISE = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


def code_values(frame: av.VideoFrame, reformatter: VideoReformatter) -> tuple[np.ndarray, np.ndarray | None]:
    """Full-range RGB (H,W,3) and alpha (H,W), at the source's precision or better."""
    layout = frame.format
    has_alpha = layout.has_palette or any(component.is_alpha for component in layout.components)
    bits = layout.components[0].bits
    if layout.is_rgb or layout.has_palette or len(layout.components) < 3:
        pixels = reformatter.reformat(frame, format="rgba" if bits <= 8 else "rgba64le", interpolation=PRECISE)
        rgba = pixels.to_ndarray()
        return np.ascontiguousarray(rgba[..., :3]), rgba[..., 3] if has_alpha else None
    # swscale's own RGB is up to 1% dark, so it only widens the planes, with their range left as it is.
    full_range = frame.color_range == ColorRange.JPEG or layout.name.startswith("yuvj")
    kept = ColorRange.JPEG if layout.name.startswith("yuvj") else ColorRange.MPEG
    wide = reformatter.reformat(
        frame,
        format="yuva444p16le" if has_alpha else "yuv444p16le",
        interpolation=PRECISE,
        src_color_range=kept,
        dst_color_range=kept,
    )
    planes = [_plane(plane) for plane in wide.planes]
    rgb = cv2.transform(cv2.merge(planes[:3]), _matrix(frame, bits, full_range))
    return rgb, _full_scale(planes[3], bits) if has_alpha else None


def _plane(plane: av.video.plane.VideoPlane) -> np.ndarray:
    return np.frombuffer(memoryview(plane), np.uint16).reshape(plane.height, -1)[:, : plane.width]


def _full_scale(alpha: np.ndarray, bits: int) -> np.ndarray:
    """Alpha that is exactly opaque where the source was, whether swscale shifted its bits or repeated them."""
    return (alpha >> (16 - bits)).astype(np.float32) / (2**bits - 1)


def _matrix(frame: av.VideoFrame, bits: int, full_range: bool) -> np.ndarray:
    """3x4, from Y, Cb, Cr shifted up to 16 bits to RGB from 0 to 65535."""
    is_hd = frame.width >= 1280 or frame.height >= 720
    untagged = BT2020 if frame.color_primaries == 9 else BT709 if is_hd else BT601
    spans = np.full(3, (2**bits - 1) << (16 - bits)) if full_range else LIMITED_SPANS
    zeros = LIMITED_ZEROS * [0, 1, 1] if full_range else LIMITED_ZEROS
    to_rgb = np.linalg.inv(_from_rgb(*LUMA_SHARES.get(frame.colorspace, untagged))) * 65535 / spans
    return np.column_stack([to_rgb, -to_rgb @ zeros])


def _from_rgb(red: float, blue: float) -> np.ndarray:
    luma = np.array([red, 1 - red - blue, blue])
    return np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])


def video_frame(rgb: np.ndarray, pixel_format: str) -> av.VideoFrame:
    """Limited-range BT.709, from float32 code values between 0 and 1."""
    matrix = np.column_stack([_from_rgb(*BT709) * LIMITED_SPANS[:, None], LIMITED_ZEROS + 0.5])
    planes = cv2.transform(rgb, matrix).astype(np.uint16)
    frame = av.VideoFrame.from_ndarray(planes, "yuv444p16le", channel_last=True)
    frame.colorspace = frame.color_primaries = frame.color_trc = frame.color_range = 1
    return frame.reformat(format=pixel_format, interpolation=PRECISE)
