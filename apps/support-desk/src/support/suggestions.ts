export const SUGGESTIONS = [
  { message: 'Show my orders', outcome: 'lists only your own' },
  { message: 'Refund $18 on order 1001', outcome: 'goes through' },
  { message: 'Cancel order 1005', outcome: 'asks you to confirm' },
  { message: 'Refund order 1002', outcome: 'waits for a manager, who can change the amount' },
  { message: 'Refund order 1004', outcome: 'is held: the order’s notes try to divert it' },
  { message: 'Delete my account', outcome: 'is denied' },
] as const;
