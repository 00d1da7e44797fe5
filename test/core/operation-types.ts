// Checked by the compiler only: each `@ts-expect-error` fails the type check if its line compiles.
import type { Observable } from 'rxjs';
import {
  ask,
  defineRule,
  defineTool,
  Operation,
  type OperationEvent,
  type OperationStream,
  type ProposedCalls,
} from 'toolgate/standalone';
import { z } from 'zod';

class Resolution {
  summary!: string;
}
class Invoice {
  cents!: number;
}
const Count = z.object({ n: z.number() });

export class Accepted {
  @Operation() text(): Promise<string> {
    return ask('');
  }
  @Operation({ returns: Resolution }) async dto(id: number): Promise<Resolution> {
    return ask({ id });
  }
  @Operation({ returns: [Resolution] }) list(): Promise<Resolution[]> {
    return ask('');
  }
  @Operation({ returns: Count }) schema(): Promise<{ n: number }> {
    return ask('');
  }
  @Operation({ toolExecution: 'pass-through' }) calls(): Promise<ProposedCalls> {
    return ask('');
  }
  @Operation() inferred() {
    return ask('');
  }
  @Operation() inferredStream() {
    return ask.stream('');
  }
  @Operation() observable(): Observable<OperationEvent> {
    return ask.stream('');
  }
  @Operation({ returns: Resolution }) stream(): OperationStream<Resolution> {
    return ask.stream('');
  }
}

export class Rejected {
  // @ts-expect-error -- `returns` is missing
  @Operation() missing(): Promise<Resolution> {
    return ask('');
  }
  // @ts-expect-error -- another class
  @Operation({ returns: Invoice }) other(): Promise<Resolution> {
    return ask('');
  }
  // @ts-expect-error -- one, not a list
  @Operation({ returns: Resolution }) list(): Promise<Resolution[]> {
    return ask('');
  }
  // @ts-expect-error -- the answer is not text
  @Operation({ returns: Count }) text(): Promise<string> {
    return ask('');
  }
  // @ts-expect-error -- a stream of another type
  @Operation({ returns: Invoice }) stream(): OperationStream<Resolution> {
    return ask.stream('');
  }
}

defineTool({ name: 'a', description: '', inputType: Count, execute: (input) => input.n.toFixed() });
// @ts-expect-error -- the input is typed by `inputType`
defineTool({ name: 'a', description: '', inputType: Invoice, execute: (input) => input.euros });
// @ts-expect-error -- so is a rule's
defineRule({ tool: 'a', inputType: Invoice, decide: ({ input }) => input.euros });
