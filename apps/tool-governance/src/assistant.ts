import { IsString } from 'class-validator';
import { AiService, ask, FunctionParameter, Operation } from 'toolgate';

export class Outcome {
  @FunctionParameter({ description: 'What was done, in one sentence' })
  @IsString()
  summary!: string;
}

@AiService({
  system: "You work in a bank's back office. Do what is asked with your tools; do not ask back.",
})
export class BackOffice {
  @Operation({ tools: ['customer_lookup', 'account_delete', 'payment'], returns: Outcome })
  handle(request: string): Promise<Outcome> {
    return ask(request);
  }
}
