export interface Order {
  readonly id: string;
  readonly item: string;
  readonly status: 'open' | 'shipped' | 'cancelled';
  readonly totalCents: number;
  readonly refundedCents: number;
}

export function refundableCents(order: Order | undefined): number {
  return order ? order.totalCents - order.refundedCents : 0;
}
