const relative = new Intl.RelativeTimeFormat('en');
const UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;

export function fromNow(time: string, now: number): string {
  const delta = Date.parse(time) - now;
  const unit = UNITS.find(([, ms]) => Math.abs(delta) >= ms);
  if (unit) return relative.format(Math.trunc(delta / unit[1]), unit[0]);
  return delta > 2000 ? 'in under a minute' : 'just now';
}

const long = new Intl.DateTimeFormat(undefined, { dateStyle: 'full', timeStyle: 'long' });
const short = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });

/** With the seconds and the time zone. */
export const dateTime = (time: string) => long.format(new Date(time));
export const shortDateTime = (time: string) => short.format(new Date(time));

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium' });
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium' });

/** The time with its seconds, under its date if that is not the day of `since`. */
export function timeOfDay(time: string, since: string): string {
  const [day, at] = [calendar.format(new Date(time)), clock.format(new Date(time))];
  return day === calendar.format(new Date(since)) ? at : `${day}\n${at}`;
}

/** The start of a day in the viewer's time zone, `offset` days on. What is no day is left as it is. */
export function startOfDay(day: string | undefined, offset = 0): string | undefined {
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + offset);
  return Number.isNaN(time.getTime()) ? day : time.toISOString();
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  const [unit, size] = UNITS.find(([, each]) => ms >= each) ?? ['second', 1000];
  const options = { style: 'unit', unit, maximumFractionDigits: 1 } as const;
  return (ms / size).toLocaleString('en', options);
}

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString('en')} ${noun}${amount === 1 ? '' : 's'}`;
}

/** `READ_ONLY` and `cache-hit` as words. */
export function words(code: string): string {
  return code.charAt(0).toUpperCase() + code.slice(1).toLowerCase().replaceAll(/[_-]/g, ' ');
}
