// The summary line below the run's name.

/** @import {Box, Frame, FrameSnapshot, Run, Status} from "#types" */
import { formatInteger } from "#format";
import { findColumn, hasAtomRows } from "#frame";

/** @type {(run: Run, frame: Frame) => string} */
function formatCounts(run, frame) {
  const atomsText = `${formatInteger(frame.atoms)} ${run.isMesh ? "points" : "atoms"}`;
  if (hasAtomRows(frame)) return atomsText;

  const atomCounts = [...(findColumn(frame, "count")?.values ?? [])];
  const lostCount = atomCounts.filter((count) => count === 0).length;
  const lostText = lostCount > 0 ? ` (${formatInteger(lostCount)} lost)` : "";
  return `${formatInteger(atomCounts.length - lostCount)} neurons${lostText} for ${atomsText}`;
}

/**
 * @param {Run} run
 * @param {Status} status
 * @param {FrameSnapshot} snapshot
 * @param {Box | undefined} requestedRegion The region of the innermost zoom, which `snapshot` may not show yet.
 */
export function formatSummary(run, status, snapshot, requestedRegion) {
  const clauses = [formatCounts(run, snapshot.frame)];
  const outlierCount = snapshot.frame.outliers?.atoms;
  if (outlierCount) clauses.push(`${formatInteger(outlierCount)} ${outlierCount === 1 ? "outlier" : "outliers"}`);
  if (requestedRegion !== snapshot.zoomRegion) clauses.push("zooming…");
  else if (requestedRegion) clauses.push("zoomed in");
  if (status.growing) clauses.push("unfinished run");
  return clauses.join(" · ");
}
