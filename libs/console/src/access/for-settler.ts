import type { Principal, Run, RunStory, UnknownOutcome } from '#core';

/** Of a run of the viewer's tenant: it is not their own, and they hold the tool's approve permission. */
export function maySettle(
  viewer: Principal,
  { principalId }: Pick<Run, 'principalId'>,
  { permission }: UnknownOutcome,
): boolean {
  return principalId !== viewer.id && viewer.permissions.includes(permission);
}

/** A tool's error can hold anything, so it is only for those who need it to settle the write. */
export function withErrorForSettler(viewer: Principal, story: RunStory): RunStory {
  const { content } = story;
  if (!content?.unknownOutcome || maySettle(viewer, story, content.unknownOutcome)) return story;
  const unknownOutcome = { ...content.unknownOutcome, error: undefined };
  return { ...story, content: { ...content, unknownOutcome } };
}
