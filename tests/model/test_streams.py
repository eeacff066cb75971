import numpy as np

from waimai.model.streams import keyed_uniform, one_keyed_uniform


def test_one_keyed_number_is_the_same_as_among_many():
    keys = np.random.default_rng(0).integers(-5, 2**62, (3, 200))
    assert [one_keyed_uniform(*column) for column in keys.T] == keyed_uniform(*keys).tolist()
