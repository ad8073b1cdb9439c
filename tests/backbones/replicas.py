"""Trains with BatchNorm on two replicas, and asserts that one replica does the same.

Run as a script, because logical devices must be set before TensorFlow starts.
"""

import keras
import numpy as np
import tensorflow as tf

from pairsight.backbones.normalization import BatchNorm, NormSettings

IMAGES = np.random.default_rng(0).normal(3, 2, (6, 3, 2, 4)).astype("float32")
TARGETS = np.random.default_rng(1).normal(size=(6, 5)).astype("float32")


def train(strategy, cuts, norm, policy="float32"):
    """Outputs, gradients and stored statistics after two steps. `cuts` split the batch."""
    keras.config.set_dtype_policy(policy)
    start = keras.initializers.HeUniform(0)
    with strategy.scope():
        model = keras.Sequential(
            [
                keras.Input(IMAGES.shape[1:]),
                keras.layers.Conv2D(5, 1, use_bias=False, kernel_initializer=start),
                BatchNorm(norm, scale=True, epsilon=1e-3, name="map"),
                keras.layers.Activation("tanh"),
                keras.layers.GlobalAveragePooling2D(),
                BatchNorm(norm, scale=False, epsilon=1e-3, name="vector"),
            ]
        )

    def step(images, targets):
        with tf.GradientTape() as tape:
            outputs = tf.cast(model(images, training=True), "float32")
            loss = tf.reduce_sum(tf.square(outputs - targets))
        return outputs, tape.gradient(loss, model.trainable_variables)

    def part(context):
        index = context.replica_id_in_sync_group
        return tuple(tf.constant(np.split(array, cuts)[index]) for array in (IMAGES, TARGETS))

    batch = strategy.experimental_distribute_values_from_function(part)

    @tf.function(autograph=False)
    def run():
        outputs, gradients = strategy.run(step, batch)
        summed = [strategy.reduce("SUM", gradient, None) for gradient in gradients]
        return [tf.concat(strategy.experimental_local_results(outputs), 0), *summed]

    run()
    results = [tensor.numpy() for tensor in run()]
    for variable in model.non_trainable_variables:
        assert variable.value.synchronization != tf.VariableSynchronization.ON_READ
        copies = [copy.numpy() for copy in strategy.experimental_local_results(variable.value)]
        # The training step averages local statistics.
        assert not norm.synchronized or all(np.array_equal(copy, copies[0]) for copy in copies)
        results.append(np.mean(copies, axis=0))
    return results


def agree(found, expected, tolerance):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, rtol=0, atol=tolerance * np.abs(other).max())


def main():
    [cpu] = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    two = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    alone = train(tf.distribute.get_strategy(), [], NormSettings())
    agree(train(two, [2], NormSettings()), alone, 1e-4)
    agree(train(two, [3], NormSettings(), "mixed_float16"), alone, 3e-2)

    outputs, *_, map_mean, _, _, _ = train(two, [3], NormSettings(synchronized=False))
    np.testing.assert_allclose(outputs[:3].mean(0), 0, atol=1e-4)
    assert np.abs(alone[0][:3].mean(0)).max() > 0.1
    agree([map_mean], [alone[-4]], 1e-4)


if __name__ == "__main__":
    main()
