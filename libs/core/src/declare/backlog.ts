/** The part of an event that matters here. */
interface Event {
  readonly type: string;
  readonly data: object;
}

const textOf = ({ data }: Event) => (data as { text: string }).text;

/**
 * Events that a reader has not taken yet. Past `exactUpTo` of them, it joins neighbouring texts and
 * drops heartbeats, so a reader who stalls costs no more than the run's own transcript.
 */
export class Backlog<E extends Event> {
  private events: E[] = [];

  constructor(private readonly exactUpTo = 0) {}

  get isEmpty(): boolean {
    return this.events.length === 0;
  }

  add(event: E): void {
    const { events } = this;
    const last = events.length > this.exactUpTo ? events.at(-1) : undefined;
    if (last && event.type === 'heartbeat') return;
    if (last?.type === 'text' && event.type === 'text')
      events[events.length - 1] = { ...last, data: { text: textOf(last) + textOf(event) } };
    else events.push(event);
  }

  take(): E[] {
    return this.events.splice(0);
  }
}
