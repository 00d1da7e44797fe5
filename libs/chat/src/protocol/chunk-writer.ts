import type { ChatMetadata, ShownAnswer, ShownStep, ToolPart } from './ui-types.js';

/** What a client has of an answer: how many steps, and what is in the last. */
export interface HeldAnswer {
  readonly steps: number;
  readonly text: string;
  readonly toolCallIds: readonly string[];
}

const NOTHING: HeldAnswer = { steps: 0, text: '', toolCallIds: [] };
const EMPTY_STEP: ShownStep = { text: '', tools: [] };

const DONE = 'data: [DONE]\n\n';

/**
 * Writes the chunks of the UI message stream that take one client from what it has to what a run
 * shows now. It can skip any number of states, so nothing queues up for a client that is slow.
 */
export class ChunkWriter {
  private out = '';
  private metadata?: string;
  private answer?: ShownAnswer;

  /** The steps that the client has. Only the last can still change, and the rest describe it. */
  private steps: number;
  private text: string;
  /** By id: each tool part as it was last sent. */
  private readonly tools: Map<string, string>;
  private isTextOpen = false;
  private isStepOpen = false;

  /** The reply that the model is writing, and how many of its pieces the client has. */
  private draft?: readonly string[];
  private pieces = 0;

  constructor(held = NOTHING) {
    this.steps = held.steps;
    this.text = held.text;
    this.tools = new Map(held.toolCallIds.map((id) => [id, '']));
  }

  /** `draft` is the text of the step after the answer's last. It is only ever added to. */
  update(answer: ShownAnswer, draft: readonly string[]): string {
    if (answer === this.answer && draft === this.draft && this.pieces > 0)
      this.addText(draft.slice(this.pieces).join(''));
    else this.compare(answer, draft);
    this.answer = answer;
    this.draft = draft;
    this.pieces = draft.length;
    return this.take();
  }

  /** The last chunks. An error makes the client show `errorText`, and read no further. */
  finish(last: { finishReason: string } | { errorText: string }): string {
    this.closeStep();
    this.emit({ type: 'errorText' in last ? 'error' : 'finish', ...last });
    return this.take() + DONE;
  }

  private compare({ metadata, steps: stored }: ShownAnswer, draft: readonly string[]): void {
    if (this.metadata === undefined) this.setMetadata(metadata);
    const steps = draft.length > 0 ? [...stored, { text: draft.join(''), tools: [] }] : stored;
    if (this.steps > 0) this.setStep(steps[this.steps - 1] ?? EMPTY_STEP);
    for (const step of steps.slice(this.steps)) {
      this.closeStep();
      this.emit({ type: 'start-step' });
      this.isStepOpen = true;
      this.steps++;
      this.forgetStep();
      this.setStep(step);
    }
    if (draft.length === 0) this.closeText();
    this.setMetadata(metadata);
  }

  private setMetadata(messageMetadata: ChatMetadata): void {
    const text = JSON.stringify(messageMetadata);
    if (this.metadata === undefined)
      this.emit({ type: 'start', messageId: messageMetadata.workflowRunId, messageMetadata });
    else if (this.metadata !== text) this.emit({ type: 'message-metadata', messageMetadata });
    this.metadata = text;
  }

  private setStep({ text, tools }: ShownStep): void {
    const ids = new Set(tools.map(({ toolCallId }) => toolCallId));
    // A reply that broke off is taken back, so that its replacement does not follow half of it.
    if (!text.startsWith(this.text) || [...this.tools.keys()].some((id) => !ids.has(id))) {
      this.closeText();
      this.emit({ type: 'reset-step' });
      this.forgetStep();
    }
    this.addText(text.slice(this.text.length));
    for (const part of tools) this.setTool(part);
  }

  private addText(delta: string): void {
    if (!delta) return;
    if (!this.isTextOpen) this.emit({ type: 'text-start', id: `${this.steps}` });
    this.isTextOpen = true;
    this.text += delta;
    this.out += `data: {"type":"text-delta","id":"${this.steps}","delta":${JSON.stringify(delta)}}\n\n`;
  }

  private setTool(part: ToolPart): void {
    const { toolCallId, input, toolMetadata, providerExecuted } = part;
    const text = JSON.stringify(part);
    if (this.tools.get(toolCallId) === text) return;
    this.tools.set(toolCallId, text);
    this.closeText();

    // This creates the part, or puts it back to its first state with the latest input and metadata.
    const call = { toolCallId, providerExecuted };
    const toolName = part.type.slice('tool-'.length);
    this.emit({ type: 'tool-input-available', ...call, toolName, input, toolMetadata });
    if ('approval' in part) {
      const { id: approvalId, requestReason: reason } = part.approval;
      this.emit({ type: 'tool-approval-request', toolCallId, approvalId, reason });
      if (part.state !== 'approval-requested')
        this.emit({ type: 'tool-approval-response', approvalId, approved: part.approval.approved });
    }
    if (part.state === 'output-denied') this.emit({ type: 'tool-output-denied', toolCallId });
    else if (part.state === 'output-available')
      this.emit({ type: 'tool-output-available', ...call, output: part.output });
    else if (part.state === 'output-error')
      this.emit({ type: 'tool-output-error', ...call, errorText: part.errorText });
  }

  private closeText(): void {
    if (this.isTextOpen) this.emit({ type: 'text-end', id: `${this.steps}` });
    this.isTextOpen = false;
  }

  private closeStep(): void {
    this.closeText();
    if (this.isStepOpen) this.emit({ type: 'finish-step' });
    this.isStepOpen = false;
  }

  private forgetStep(): void {
    this.text = '';
    this.tools.clear();
  }

  private emit(chunk: { readonly type: string; readonly [field: string]: unknown }): void {
    this.out += `data: ${JSON.stringify(chunk)}\n\n`;
  }

  private take(): string {
    const { out } = this;
    this.out = '';
    return out;
  }
}
