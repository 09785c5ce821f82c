"""Genotypes at two bits a value, as a PLINK file holds them, presented as a matrix of numbers.

matrix    which samples and variants are meant, and the number that each code stands for
arrays    packing an array that holds only 0, 1 and 2
sums      passes over all the codes, where they lie
kernels   their inner loops
"""

from shrinkpath.packed.matrix import DOSAGES, MISSING, PackedMatrix

__all__ = ["DOSAGES", "MISSING", "PackedMatrix"]
