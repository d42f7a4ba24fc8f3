"""Generated sound that needs no labels: steady backgrounds and varied foregrounds.

The generators follow how sound is made (tones, impacts, turbulence, repetition), with every
parameter drawn at random. None imitates a particular source.
"""

from ossicle.audio.synth.backgrounds import noise
from ossicle.audio.synth.foregrounds import sound

__all__ = ["noise", "sound"]
