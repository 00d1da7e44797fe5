import { useContext } from 'preact/hooks';
import type { Json } from '#core';
import { Viewer } from '../data/viewer.js';
import { Fact, Notice } from './page.js';
import { hasHiddenCharacters, Text } from './text.js';
import { Data } from './value.js';

/** The exact arguments of a call, with a warning if they or the summary hide anything. */
export function Arguments({ input, summary }: { input: Json; summary?: string }) {
  return (
    <>
      <Data label="Exact arguments" value={input} />
      {hasHiddenCharacters([input, summary]) && (
        <Notice tone="bad">
          This call contains hidden characters, shown as codes. They can make text read differently
          from what the tool gets.
        </Notice>
      )}
    </>
  );
}

export function Requester({ id }: { id: string | undefined }) {
  return <Fact label="Requester">{id === undefined ? 'Anonymous' : <Text>{id}</Text>}</Fact>;
}

/** Where a call came from, as a link for those who may see runs. */
export function Origin({
  workflowRunId,
  operationName,
}: {
  workflowRunId: string;
  operationName: string;
}) {
  const linked = useContext(Viewer).areas.includes('runs');
  return linked ? (
    <a href={`#/runs/${workflowRunId}`}>{operationName}</a>
  ) : (
    <span>{operationName}</span>
  );
}
