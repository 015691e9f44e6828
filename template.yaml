AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: waypost, an LLM router that agents call over A2A

Parameters:
  Enabled:
    Type: String
    Description: Whether waypost takes calls. `waypost enable` and `waypost disable` override it.
    AllowedValues: ["true", "false"]
    Default: "false"
  Providers:
    Type: String
    Description: Comma-separated ID or ID/MODEL. bedrock needs no key.
    Default: ""
  RequireApiKey:
    Type: String
    Description: false lets anyone who knows the URL spend on your providers.
    AllowedValues: ["true", "false"]
    Default: "true"
  DailyBudgetUsd:
    Type: String
    Description: A daily cap on all callers together. Blank for none.
    AllowedPattern: '(\d+(\.\d+)?)?'
    ConstraintDescription: must be an amount such as 10 or 2.50, or blank
    Default: "10"
  TaskTtlSeconds:
    Type: Number
    Description: How long a task stays readable after it ends.
    MinValue: 1
    MaxValue: 31622400
    Default: 300
  ContextTtlSeconds:
    Type: Number
    Description: How long the turns of a conversation are remembered.
    MinValue: 1
    MaxValue: 31622400
    Default: 86400
  CorsOrigins:
    Type: String
    Description: Comma-separated origins of browser apps.
    Default: ""
  Shards:
    Type: Number
    Description: Partitions for what every task writes.
    MinValue: 1
    MaxValue: 256
    Default: 4
  ExistingTableName:
    Type: String
    Description: A table kept from a deleted stack. Blank makes a new one.
    AllowedPattern: '([\w.-]{3,255})?'
    Default: ""
  MemoryMb:
    Type: Number
    Description: The function's memory, which also sets its share of CPU.
    MinValue: 128
    MaxValue: 10240
    Default: 128
  Architecture:
    Type: String
    Description: Give the same value to `sam build`.
    AllowedValues: [x86_64, arm64]
    Default: x86_64
  MaxConcurrency:
    Type: Number
    Description: Reserved concurrency. Each open stream takes one instance. 0 for no cap.
    MinValue: 0
    Default: 0
  ThrottleRate:
    Type: Number
    Description: Requests a second that the gateway admits.
    MinValue: 1
    Default: 100
  ThrottleBurst:
    Type: Number
    Description: Requests that the gateway admits at once.
    MinValue: 1
    Default: 200
  DomainName:
    Type: String
    Description: A custom domain, which puts the agent card at the root of a host.
    Default: ""
  CertificateArn:
    Type: String
    Description: An ACM certificate for DomainName, in this region.
    Default: ""
  HostedZoneId:
    Type: String
    Description: The Route 53 zone of DomainName. Blank if you make the DNS record yourself.
    Default: ""
  EnableFunctionUrl:
    Type: String
    Description: Adds a streaming function URL. It checks keys too, but has no gateway throttle.
    AllowedValues: ["true", "false"]
    Default: "false"
  ConductorHubUrl:
    Type: String
    Description: The Conductor hub. Its tokens go in the provider secret.
    Default: ""
  ConductorSchedule:
    Type: String
    Description: How often to catch up with the hub's events.
    Default: rate(1 minute)
  LogRetentionDays:
    Type: Number
    Description: How long the function's logs are kept.
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 3653]
    Default: 30
  BackupDays:
    Type: Number
    Description: How far back the table can be restored, and so how long deleted text survives.
    MinValue: 1
    MaxValue: 35
    Default: 7
  AlertUrl:
    Type: String
    Description: A webhook, such as Slack's, for alerts about budgets and providers. Blank for none.
    NoEcho: true
    AllowedPattern: '(https?://\S+)?'
    ConstraintDescription: must be an http or https URL, or blank
    Default: ""
  AlarmEmail:
    Type: String
    Description: Where alarms go. Blank for no alarms.
    Default: ""

Rules:
  DomainNeedsCertificate:
    RuleCondition: !Not [!Equals [!Ref DomainName, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref CertificateArn, ""]]
        AssertDescription: DomainName needs a CertificateArn

Conditions:
  MakesTable: !Equals [!Ref ExistingTableName, ""]
  HasConcurrencyCap: !Not [!Equals [!Ref MaxConcurrency, "0"]]
  HasDomain: !Not [!Equals [!Ref DomainName, ""]]
  HasDnsRecord: !And [!Condition HasDomain, !Not [!Equals [!Ref HostedZoneId, ""]]]
  HasFunctionUrl: !Equals [!Ref EnableFunctionUrl, "true"]
  HasConductor: !Not [!Equals [!Ref ConductorHubUrl, ""]]
  HasAlarms: !Not [!Equals [!Ref AlarmEmail, ""]]

Resources:
  Function:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties:
        Binary: waypost
    Properties:
      # A known name lets the role grant the self-invoke without a dependency cycle.
      FunctionName: !Ref AWS::StackName
      CodeUri: .
      Handler: bootstrap
      Runtime: provided.al2023
      Architectures: [!Ref Architecture]
      MemorySize: !Ref MemoryMb
      Timeout: 900
      ReservedConcurrentExecutions: !If [HasConcurrencyCap, !Ref MaxConcurrency, !Ref AWS::NoValue]
      Role: !GetAtt Role.Arn
      LoggingConfig:
        LogGroup: !Ref LogGroup
      Environment:
        Variables:
          WAYPOST_ENABLED: !Ref Enabled
          WAYPOST_PROVIDERS: !Ref Providers
          REQUIRE_API_KEY: !Ref RequireApiKey
          WAYPOST_DAILY_BUDGET_USD: !Ref DailyBudgetUsd
          WAYPOST_TASK_TTL_SECONDS: !Ref TaskTtlSeconds
          WAYPOST_CONTEXT_TTL_SECONDS: !Ref ContextTtlSeconds
          WAYPOST_CORS_ORIGINS: !Ref CorsOrigins
          WAYPOST_SHARDS: !Ref Shards
          WAYPOST_TABLE: !If [MakesTable, !Ref Table, !Ref ExistingTableName]
          # The function can write the provider secret, so the two it cannot write come after it.
          WAYPOST_SECRET_ID: !Sub ${ProviderSecret},${CallerSecret},${AdminSecret}
          WAYPOST_PROVIDER_SECRET_ID: !Ref ProviderSecret
          WAYPOST_PUBLIC_URL: !If [HasDomain, !Sub "https://${DomainName}", ""]
          WAYPOST_ALERT_URL: !Ref AlertUrl
          CONDUCTOR_HUB_URL: !Ref ConductorHubUrl
      Events:
        # The value must be RESPONSE_STREAM: STREAM passes the linter and gives a buffered integration.
        Root:
          Type: Api
          Properties:
            RestApiId: !Ref Api
            Path: /
            Method: ANY
            ResponseTransferMode: RESPONSE_STREAM
            TimeoutInMillis: 900000
        Proxy:
          Type: Api
          Properties:
            RestApiId: !Ref Api
            Path: /{proxy+}
            Method: ANY
            ResponseTransferMode: RESPONSE_STREAM
            TimeoutInMillis: 900000

  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              Service: lambda.amazonaws.com
      Policies:
        - PolicyName: waypost
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              # A transaction is authorized as the puts and updates that it holds.
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:PutItem
                  - dynamodb:UpdateItem
                  - dynamodb:DeleteItem
                  - dynamodb:Query
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
                  - Name: !If [MakesTable, !Ref Table, !Ref ExistingTableName]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}/index/list
                  - Name: !If [MakesTable, !Ref Table, !Ref ExistingTableName]
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref ProviderSecret, !Ref CallerSecret, !Ref AdminSecret]
              - Effect: Allow
                Action: secretsmanager:PutSecretValue
                Resource: !Ref ProviderSecret
              # An inference profile sends a call to the model in any of its regions.
              - Effect: Allow
                Action: [bedrock:InvokeModel, bedrock:InvokeModelWithResponseStream]
                Resource:
                  - !Sub arn:${AWS::Partition}:bedrock:*::foundation-model/*
                  - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:inference-profile/*
                  - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:application-inference-profile/*
                  # A call that names no project is also checked against the account's default one.
                  - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:project/default
        - PolicyName: logs
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt LogGroup.Arn

  LogGroup:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}
      RetentionInDays: !Ref LogRetentionDays

  Api:
    Type: AWS::Serverless::Api
    Properties:
      Name: !Ref AWS::StackName
      StageName: live
      # Without a version SAM adds a second, unthrottled stage named Stage.
      OpenApiVersion: 3.0.1
      # An edge-optimized API drops a stream after 30 idle seconds.
      EndpointConfiguration:
        Type: REGIONAL
      MethodSettings:
        - ResourcePath: /*
          HttpMethod: "*"
          ThrottlingRateLimit: !Ref ThrottleRate
          ThrottlingBurstLimit: !Ref ThrottleBurst
      # Such a request never reaches the function. OpenAI's clients and Anthropic's both read this shape.
      GatewayResponses:
        REQUEST_TOO_LARGE:
          StatusCode: "413"
          ResponseTemplates:
            application/json: >-
              {"type": "error", "error": {"type": "request_too_large", "code": "request_too_large",
              "message": "The request is over the 6 MB that AWS Lambda takes"}}

  # Its name is generated, so a kept table never blocks a new stack of the same name.
  Table:
    Type: AWS::DynamoDB::Table
    Condition: MakesTable
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: pk, AttributeType: S }
        - { AttributeName: sk, AttributeType: S }
        - { AttributeName: lp, AttributeType: S }
        - { AttributeName: ls, AttributeType: S }
      KeySchema:
        - { AttributeName: pk, KeyType: HASH }
        - { AttributeName: sk, KeyType: RANGE }
      GlobalSecondaryIndexes:
        - IndexName: list
          KeySchema:
            - { AttributeName: lp, KeyType: HASH }
            - { AttributeName: ls, KeyType: RANGE }
          Projection:
            ProjectionType: INCLUDE
            NonKeyAttributes: [li]
      TimeToLiveSpecification:
        AttributeName: ttl
        Enabled: true
      PointInTimeRecoverySpecification:
        PointInTimeRecoveryEnabled: true
        RecoveryPeriodInDays: !Ref BackupDays

  AdminSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: The waypost operator's key
      GenerateSecretString:
        SecretStringTemplate: "{}"
        GenerateStringKey: WAYPOST_ADMIN_KEY
        PasswordLength: 48
        ExcludePunctuation: true

  CallerSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: A waypost caller's key
      GenerateSecretString:
        SecretStringTemplate: "{}"
        GenerateStringKey: OMNIROUTE_API_KEY
        PasswordLength: 48
        ExcludePunctuation: true

  # Keep these properties constant: a change to them can write SecretString over the stored keys.
  ProviderSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: The provider keys and Conductor tokens of waypost
      SecretString: "{}"

  Domain:
    Type: AWS::ApiGateway::DomainName
    Condition: HasDomain
    Properties:
      DomainName: !Ref DomainName
      RegionalCertificateArn: !Ref CertificateArn
      SecurityPolicy: TLS_1_2
      EndpointConfiguration:
        Types: [REGIONAL]

  DomainMapping:
    Type: AWS::ApiGateway::BasePathMapping
    Condition: HasDomain
    Properties:
      DomainName: !Ref Domain
      RestApiId: !Ref Api
      Stage: !Ref Api.Stage

  DnsRecord:
    Type: AWS::Route53::RecordSet
    Condition: HasDnsRecord
    Properties:
      HostedZoneId: !Ref HostedZoneId
      Name: !Ref DomainName
      Type: A
      AliasTarget:
        DNSName: !GetAtt Domain.RegionalDomainName
        HostedZoneId: !GetAtt Domain.RegionalHostedZoneId

  StreamingUrl:
    Type: AWS::Lambda::Url
    Condition: HasFunctionUrl
    Properties:
      TargetFunctionArn: !GetAtt Function.Arn
      AuthType: NONE
      InvokeMode: RESPONSE_STREAM

  StreamingUrlPermission:
    Type: AWS::Lambda::Permission
    Condition: HasFunctionUrl
    Properties:
      FunctionName: !Ref Function
      Action: lambda:InvokeFunctionUrl
      Principal: "*"
      FunctionUrlAuthType: NONE

  StreamingUrlInvokePermission:
    Type: AWS::Lambda::Permission
    Condition: HasFunctionUrl
    Properties:
      FunctionName: !Ref Function
      Action: lambda:InvokeFunction
      Principal: "*"
      # Without this, any AWS account could send job events.
      InvokedViaFunctionUrl: true

  ConductorSync:
    Type: AWS::Events::Rule
    Condition: HasConductor
    Properties:
      ScheduleExpression: !Ref ConductorSchedule
      Targets:
        - Id: waypost
          Arn: !GetAtt Function.Arn
          Input: '{"waypostJob":{"kind":"conductorSync"}}'

  ConductorSyncPermission:
    Type: AWS::Lambda::Permission
    Condition: HasConductor
    Properties:
      FunctionName: !Ref Function
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt ConductorSync.Arn

  AlarmTopic:
    Type: AWS::SNS::Topic
    Condition: HasAlarms
    Properties:
      Subscription:
        - Protocol: email
          Endpoint: !Ref AlarmEmail

  BudgetAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: 80% of the daily budget is spent. See `waypost spend`.
      Namespace: waypost
      MetricName: DailyBudgetUsedPercent
      Dimensions: [{ Name: Function, Value: !Ref Function }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 80
      TreatMissingData: ignore
      AlarmActions: [!Ref AlarmTopic]

  TaskErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: Tasks or calls are failing. See `waypost doctor`.
      Namespace: waypost
      MetricName: Errors
      Dimensions: [{ Name: Function, Value: !Ref Function }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 5
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  FunctionErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: The function crashed, timed out or could not start. See its logs.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref Function }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  FunctionThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: Requests were refused at MaxConcurrency or the account's concurrency quota.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions: [{ Name: FunctionName, Value: !Ref Function }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  GatewayErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: Callers are getting 5xx answers.
      Namespace: AWS/ApiGateway
      MetricName: 5XXError
      Dimensions: [{ Name: ApiName, Value: !Ref AWS::StackName }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 5
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

Outputs:
  Url:
    Description: The base URL, and the address of the console
    Value: !If
      - HasDomain
      - !Sub https://${DomainName}
      - !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}/live
  FunctionName:
    Value: !Ref Function
  TableName:
    Value: !If [MakesTable, !Ref Table, !Ref ExistingTableName]
  Connect:
    Description: Run this to point the waypost CLI at the stack, as its operator
    Value: !Sub
      - >-
        export WAYPOST_URL=${Url} WAYPOST_KEY="$(aws secretsmanager get-secret-value
        --region ${AWS::Region} --secret-id ${AdminSecret} --query SecretString --output text
        | jq -r .WAYPOST_ADMIN_KEY)";
        export OMNIROUTE_URL="$WAYPOST_URL" OMNIROUTE_KEY="$WAYPOST_KEY"
      - Url: !If
          - HasDomain
          - !Sub https://${DomainName}
          - !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}/live
  AdminSecretArn:
    Value: !Ref AdminSecret
  CallerSecretArn:
    Value: !Ref CallerSecret
  ProviderSecretArn:
    Value: !Ref ProviderSecret
  FunctionUrl:
    Condition: HasFunctionUrl
    Value: !GetAtt StreamingUrl.FunctionUrl
  DomainTarget:
    Condition: HasDomain
    Description: What the DNS record of DomainName must point to
    Value: !GetAtt Domain.RegionalDomainName
