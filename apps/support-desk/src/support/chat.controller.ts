import { Body, Controller, RequestMethod, Sse, UseGuards } from '@nestjs/common';
import { IsUUID, Length } from 'class-validator';
import type { OperationStream } from 'toolgate';
import { SessionGuard } from '../accounts/session.guard.js';
import { SupportAssistant } from './support.assistant.js';

class ChatMessage {
  @Length(1, 2000) message!: string;
  @IsUUID() conversationId!: string;
}

@Controller('api/chat')
@UseGuards(SessionGuard)
export class ChatController {
  constructor(private readonly assistant: SupportAssistant) {}

  @Sse('', { method: RequestMethod.POST })
  chat(@Body() { message, conversationId }: ChatMessage): OperationStream {
    return this.assistant.chat(message, conversationId);
  }
}
