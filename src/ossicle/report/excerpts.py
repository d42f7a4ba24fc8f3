"""Samples as something that a browser plays."""

import io

import numpy as np

from ossicle.audio.blocks import Samples


def mp3(samples: Samples, rate_hz: int) -> bytes:
    """The one compressed format that every browser plays, brought to a level that can be heard."""
    import av

    gain = 0.7 / max(float(np.abs(samples).max(initial=0)), 0.007)
    padded = np.pad(samples * gain, (0, max(0, rate_hz // 4 - len(samples))))
    content = io.BytesIO()
    with av.open(content, "w", format="mp3") as container:
        stream = container.add_stream(
            "mp3", rate=rate_hz, layout="mono", options={"compression_level": "7"}
        )
        stream.cctx.bit_rate = 2 * rate_hz
        frame = av.AudioFrame.from_ndarray(padded[None], format="fltp", layout="mono")
        frame.sample_rate = rate_hz
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return content.getvalue()
