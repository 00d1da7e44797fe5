export interface Order {
  readonly id: string;
  readonly item: string;
  readonly status: 'open' | 'shipped' | 'cancelled';
  readonly totalCents: number;
  readonly refundedCents: number;
  /** The gift cards that its refunds went to, if any did. */
  readonly giftCards: string | null;
  /** Written by people outside the shop, such as a seller or a courier. */
  readonly notes: string | null;
}

export function refundableCents(order: Order | undefined): number {
  return order ? order.totalCents - order.refundedCents : 0;
}
