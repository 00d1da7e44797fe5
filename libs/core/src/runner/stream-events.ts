import type { OperationEvent } from '../declare/stream.js';
import type { Json } from '../shared/types.js';
import type { Call } from '../state/call-state.js';
import type { StoredResult } from '../state/entries.js';

/** Tells a caller who streams what their run is doing. */
export class StreamEvents {
  constructor(private readonly emit: (event: OperationEvent<unknown>) => void) {}

  text(text: string): void {
    this.emit({ type: 'text', data: { text } });
  }

  /** `input` is given only if the operation streams tools' data. */
  toolStarted({ id: toolCallId }: Call, toolName: string, input: Json | undefined): void {
    const shown = input !== undefined && { input: structuredClone(input) };
    this.emit({ type: 'tool-started', data: { toolName, toolCallId, ...shown } });
  }

  toolFinished(answer: StoredResult, toolName: string, showsData: boolean): void {
    const { callId: toolCallId, isError, content } = answer;
    const shown = showsData && { result: content };
    this.emit({ type: 'tool-finished', data: { toolName, toolCallId, isError, ...shown } });
  }
}
