export const SUGGESTIONS = [
  { message: 'Show my orders', outcome: 'lists only your own' },
  { message: 'Refund $18 on order 1001', outcome: 'goes through' },
  { message: 'Refund order 1002', outcome: 'waits for a manager' },
  { message: 'Delete my account', outcome: 'is denied' },
] as const;
