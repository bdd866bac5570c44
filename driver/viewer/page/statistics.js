// Quantiles estimated from a sample of the values.

/** Bounds the cost for large frames. It is odd, so that the median is the middle sample. */
const MAX_SAMPLE_COUNT = 1001;

/**
 * Estimates a quantile of the positive values among `valueCount` values. Returns 0 if no sampled value is positive.
 * @param {number} valueCount
 * @param {(index: number) => number} getValue
 * @param {number} quantile At least 0 and less than 1.
 */
export function estimateQuantile(valueCount, getValue, quantile) {
  const sampleCount = Math.min(valueCount, MAX_SAMPLE_COUNT);
  const samples = Float64Array.from({ length: sampleCount }, (_, index) =>
    getValue(Math.floor((index * valueCount) / sampleCount)),
  );
  const positiveSamples = samples.filter((value) => value > 0).sort();
  return positiveSamples[Math.floor(quantile * positiveSamples.length)] ?? 0;
}

/** @type {(valueCount: number, getValue: (index: number) => number) => number} */
export const estimateMedian = (valueCount, getValue) => estimateQuantile(valueCount, getValue, 0.5);
