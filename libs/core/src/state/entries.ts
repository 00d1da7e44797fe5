import type { Approval } from '../contracts/approval.js';
import type { StoredFailure } from '../contracts/failure.js';
import type {
  AssistantMessage,
  ModelToolCall,
  ModelToolResult,
  TokenUsage,
} from '../contracts/model-provider.js';
import type { Principal } from '../contracts/principal.js';
import type { RunStatus, Share } from '../contracts/store-records.js';
import type { DirectSelection } from '../declare/operation.js';
import type { CallerMessage } from '../declare/user-message.js';
import type { ResultTrust } from '../policy/provenance.js';
import type { ToolFacts } from '../declare/tool.js';
import type { CallDecision, CallFacts } from '../policy/decide-call.js';
import type { FieldValues } from '../policy/edits.js';
import type { FollowUps } from '../policy/follow-ups.js';
import type { EffectKey } from '../policy/limits.js';
import type { PinnedCall } from '../policy/pinned-call.js';
import type { Requirement } from '../policy/requirement.js';
import type { Place } from '../policy/repeats.js';
import type { ErrorSummary } from '../shared/errors/describe-error.js';
import type { ApprovalKind } from '../shared/errors/run-exceptions.js';
import type { EarlierWrite } from '../shared/errors/toolgate-exception.js';
import type { Attributes, Json } from '../shared/types.js';

/**
 * The version of the shapes in this file, which are what a journal stores. A process leaves alone
 * a run with a later version, or with a kind of entry that it does not know. So a new kind needs no
 * new version, but a field whose meaning an older process must not miss does.
 */
export const JOURNAL_FORMAT = 2;

/** A model reply, with what decides whether its `native` part can be replayed. */
export interface StoredReply extends AssistantMessage {
  /** `oversized` marks a call whose arguments were past the limit, and were not kept. */
  readonly calls: readonly (ModelToolCall & { readonly oversized?: true })[];
  /** Its text has not been allowed out, or was sent back to be corrected. */
  readonly withheld?: true;
  readonly origin?: {
    readonly providerName: string;
    readonly model: string;
    readonly prefix: string;
  };
}

export interface StoredResult extends ModelToolResult {
  /** What a caller needs in order to have this result replayed. */
  readonly permission?: string;
  /** In a conversation: it says where a call stands whose result has yet to come. */
  readonly isStandIn?: true;
  /** Absent if the words are Toolgate's own. */
  readonly trust?: ResultTrust;
}

export type TranscriptMessage =
  | CallerMessage
  | StoredReply
  | { readonly role: 'tool'; readonly results: readonly StoredResult[] };

/** How a call ended, before policy has seen it. */
export interface Outcome {
  readonly ok: boolean;
  readonly content: string;
  /** `content` is JSON, not plain text. */
  readonly json?: true;
  /** An earlier call made the effect; this one only got its result. */
  readonly repeated?: true;
  /** An operation inside that earlier call had read untrusted content. */
  readonly untrusted?: true;
  /** A read failed without saying that it did nothing, so it still counts against limits. */
  readonly counts?: true;
}

/** What a transactional call's receipt is kept under. */
export interface ReceiptKeys {
  /** The call's idempotency key, a colon, and a digest of the call. */
  readonly callId: string;
  /** The same for this write in any run: its effect key, or a digest of its request and call. */
  readonly writeId: string;
}

/** The first entry of every journal. */
export interface Started {
  readonly type: 'started';
  readonly principal?: Principal;
  readonly attributes: Attributes;
  readonly conversationId?: string;
  /** From a chat client: its id for the message, and the one that this replaces. */
  readonly messageId?: string;
  readonly replaces?: string;
  /** What a chat's customer typed, if the operation made another message of it. */
  readonly typed?: string;
  /** The requester may see the arguments and results of calls. */
  readonly showsData?: boolean;
  /** From `ask`: in place of the operation's model, and after its system text. */
  readonly model?: string;
  readonly system?: string;
  /** The run and the call inside which this run was started. */
  readonly parent?: { readonly workflowRunId: string; readonly call: number };
  /** Absent in a direct run. */
  readonly message?: CallerMessage;
  readonly direct?: DirectSelection;
  /** Of the conversation and the calls, which a retry under the same idempotency key must share. */
  readonly requestDigest?: string;
  /** Of what the operation was called with, which such a retry must share too. */
  readonly argumentsDigest?: string;
}

/** The fields of each kind of entry. `call` is a call's position in the run, and `at` a time. */
interface EntryFields {
  /** The run's place in its conversation. For an edit, also what became of the replaced exchanges. */
  joined: {
    sequence: number;
    /** How many calls its rules saw before it, so that a replay can tell if some have gone. */
    pastCalls?: number;
    title?: string;
    dropped?: readonly number[];
    replacedWrites?: readonly (EarlierWrite & { readonly toolName: string })[];
  };
  /** The run lets the next message of its conversation in. Any status but `running` does too. */
  released: { at: number };
  /** The requester as they were found at a resume, if that differs from before. */
  reloaded: { principal: Principal };
  /** `reasons` are the words with which rules hid tools. */
  exposed: { tools: readonly string[]; reasons?: readonly string[] };
  /** Toolgate's own words to the model, when it sends a reply back. */
  said: { text: string };
  spent: {
    at: number;
    durationMs: number;
    providerName: string;
    model: string;
    usage: TokenUsage;
    cost?: number;
    /** Counts against the token budget when the server reported no usage. */
    estimatedTokens?: number;
  };
  replied: { message: StoredReply; paused?: true };
  /** A gate said no. The evidence says which, and why. `reason` is a rule's or an engine's own words. */
  denied: { reason?: string };
  /** Someone has been shown the content of the run that this chain stands beside. */
  viewed: object;
  /** A decision on a call, with the facts from which `decideCall` can make it again. */
  decided: {
    call: number;
    at: number;
    decision: CallDecision['type'];
    /** `pinned.input` is left out when it is just what the call's arguments say. */
    facts: Omit<CallFacts, 'pinned'> & { readonly pinned: Partial<PinnedCall> };
  };
  /** The call is identical to an earlier one of this run, whose outcome it will get. */
  repeats: { call: number; of: number };
  /** The call takes its place among identical writes, so that later ones are repeats of it. */
  counted: { call: number } & Place;
  /** It gives that place up: it has not started, and will not unless the run is resumed. */
  uncounted: { call: number } & Place;
  /** A caller who polls has been given the call's outcome. */
  collected: { call: number };
  requested: Requirement &
    FollowUps & {
      id: string;
      kind: ApprovalKind;
      at: number;
      call: number;
      tool: ToolFacts;
      pinned: PinnedCall;
      summary?: string;
      editable?: FieldValues;
      authority?: Approval['authority'];
      changed?: Approval['changed'];
      /** The idempotency keys of the writes that the call repeats, and the first of them. */
      repeats?: readonly string[];
      repeatOf?: EarlierWrite;
      /** The requester will be loaded again before the call runs. */
      reloadsRequester: boolean;
    };
  /** `note` is the comment, or the reason for a rejection. */
  voted: { id: string; at: number; approverId: string; approves: boolean; note?: string };
  reminded: { id: string; at: number };
  /** From here on, the request's `escalation` holds. */
  escalated: { id: string; at: number };
  /** Someone tried to decide who may not. */
  'turned-away': { id: string; approverId: string };
  lapsed: { id: string; at: number; status: 'expired' | 'cancelled' | 'withdrawn' | 'changed' };
  /** An approver has changed the call. From here on it has these arguments. */
  edited: { call: number; arguments: string; changed: FieldValues; approverId: string };
  /** An approver's change did not pass, so the call is as it was. `input` is what they wanted. */
  'change-refused': { id: string; approverId: string; input: Json };
  /** Someone has been given the proof of a call's input. */
  disclosed: { position: number };
  /** A read took its shares of limits. A write takes them with its intent. */
  'took-shares': { call: number };
  /** An attempt at a write is about to start. */
  intent: {
    call: number;
    attempt: number;
    deadline: number;
    tool: ToolFacts;
    pinned: PinnedCall;
    effect?: EffectKey;
    shares: readonly Share[];
    /** Tells this intent from one that another process made for the same attempt. */
    nonce?: string;
    /** The write is transactional. */
    receipt?: ReceiptKeys;
  };
  /** The intent's commit was slow, so the attempt gets its whole time from now. */
  extended: { call: number; deadline: number };
  /** The first attempt has an intent, but the tool was never called. The call is proposed again. */
  'not-started': { call: number; effect?: EffectKey; holdsShares: boolean };
  /** The call waits until no pause covers these tools, which go by the names they are stored as. */
  paused: { call: number; tools: readonly string[] };
  /** A person has done something to the run. `about` is what they acknowledged. */
  acted: {
    at: number;
    action:
      | 'cancelled'
      | 'continued'
      | 'settled'
      | 'acknowledged'
      | 'paused'
      | 'unpaused'
      | 'delivery-retried'
      | 'delivery-discarded'
      | 'erased'
      | 'revoked';
    about?: 'conflict' | 'stopped';
    deliveryId?: string;
    actorId?: string;
    reason?: string;
  };
  /** The write has started, and its result is expected by `until`. */
  pending: { call: number; attempt: number; until: number };
  /** An operation inside one of the run's tools has used these tokens of its budget. */
  nested: { call: number; tokens: number; untrusted: boolean };
  /** Its conversation has read untrusted content. */
  inherited: { at: number };
  /** An attempt is known to have changed nothing. */
  'no-effect': { call: number; attempt: number };
  /**
   * Nobody knows what became of an attempt. `endedAt` is when its handler was seen to end; if that
   * was after its timeout, it comes in a second entry.
   */
  unknown: { call: number; attempt: number; endedAt?: number; error?: ErrorSummary };
  /** `attempt` is absent for a read, and for a write that was settled. */
  outcome: { call: number; outcome: Outcome; attempt?: number };
  /** What the model is told. `content` is absent when it is the outcome's own. */
  answered: {
    call: number;
    isError: boolean;
    content?: string;
    permission?: string;
    repeatOf?: EarlierWrite;
    trust?: ResultTrust;
  };
  status: {
    status: RunStatus;
    at: number;
    /** For `ready` and `unknown`. */
    wakeAt?: number;
    failure?: StoredFailure;
    answer?: string;
    /** For `running`: recovery has taken the run, and nobody is waiting for the result. */
    background?: true;
    /** For `suspended`: every write that the run could still make has to be put to a person. */
    asksFirst?: true;
    /** For `ready`: what stopped the run was not its own fault, so the attempt does not count. */
    excused?: true;
    /** The caller went away before the run had written, so only a resume continues the run. */
    abandoned?: true;
  };
}

export type EntryKind = keyof EntryFields;

/** One entry after the first, of the given kinds. */
export type Entry<Kind extends EntryKind = EntryKind> = {
  [K in Kind]: { readonly type: K } & Readonly<EntryFields[K]>;
}[Kind];

export type StatusChange = Omit<Entry<'status'>, 'type' | 'at'>;

const FORMAT_1_KINDS: Readonly<Record<string, EntryKind>> = {
  cleared: 'no-effect',
  doubted: 'unknown',
};

/** An entry as format 1 stored it, in today's shape. */
export function fromFormat1(entry: { readonly type: string }): Entry {
  if (entry.type === 'answered') {
    const trust = { untrusted: true, vouches: [] };
    return { ...entry, trust } as unknown as Entry;
  }
  if (entry.type === 'requested') return { ...entry, kind: 'approval' } as Entry;
  const current = { ...entry, type: FORMAT_1_KINDS[entry.type] ?? entry.type } as Entry;
  // Release 0.1 did not record whether the response gate had seen the text before an answer.
  if (current.type === 'replied' && (current.paused || current.message.calls.length > 0))
    return { ...current, message: { ...current.message, withheld: true } };
  return current;
}
