import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { PartialType } from '@nestjs/mapped-types';
import { Exclude, Expose, Transform, Type } from 'class-transformer';
import { IsArray, IsInt, IsString, Min, ValidateNested } from 'class-validator';
import { AiService, AiTool, ask, Operation, PolicyConfiguration, ToolgateModule } from 'toolgate';
import { OpenAiProvider } from 'toolgate/openai';
import { z } from 'zod';

class Customer {
  @Expose({ name: 'key' }) id = 7;
  @Exclude() passwordHash = 'hash';
  @Transform(({ value }) => value.slice(-4)) card = '4111111111111111';
}

class Line {
  @IsInt() @Min(1) cents!: number;
}

class Order {
  @Transform(({ value }) => value.toUpperCase()) @IsString() code!: string;
  @IsArray() @ValidateNested() @Type(() => Line) lines!: Line[];
  @Exclude() @IsString() tenantId?: string;
}

class OrderChanges extends PartialType(Order) {}

const read = {
  sideEffectLevel: 'READ_ONLY',
  permission: 'read',
  risk: 'LOW',
  approval: 'AUTO',
} as const;

const summary = ({ code, lines }: OrderChanges) => ({ code, isLine: lines?.[0] instanceof Line });

@Injectable()
class Tools {
  @AiTool({ description: 'Find a customer', inputType: z.object({ id: z.number() }), ...read })
  customer() {
    return new Customer();
  }

  @AiTool({ description: 'Price an order', ...read })
  price(order: Order) {
    return summary(order);
  }

  @AiTool({ description: 'Price changes to an order', ...read })
  reprice(changes: OrderChanges) {
    return summary(changes);
  }
}

@AiService()
class Assistant {
  @Operation({ model: 'gpt-5.5', tools: ['customer', 'price', 'reprice'] })
  help(customer: Customer): Promise<string> {
    return ask(customer);
  }
}

@Module({
  imports: [
    ToolgateModule.forRoot({
      providers: { openai: new OpenAiProvider() },
      policy: PolicyConfiguration.preview(),
      requirePrincipal: false,
    }),
  ],
  providers: [Tools, Assistant],
})
class AppModule {}

async function main() {
  const app = await NestFactory.createApplicationContext(AppModule, { logger: ['error'] });
  console.log(await app.get(Assistant).help(new Customer()));
  await app.close();
}

void main();
